//! Events to statements. Every refusal is made here, before any SQL is sent.

use std::borrow::Cow;
use std::iter::once;
use std::sync::Arc;

use outbox_tables::outbox::EXTRA_HEADERS;
use outbox_tables::{Names, quote_identifier, schedule, sql};
use uuid::Uuid;

use super::Refusal;
use super::header_values::{self, Carrier, Values};
use super::schedule::due_text;
use crate::{Declaration, EncodedEvent, Parameter, PayloadType, Statement, Table};

/// Half of the largest message that PostgreSQL reads.
pub const MAX_BATCH_BYTES: usize = 512 * 1024 * 1024;
/// What a row takes in a batch's parameters besides its text, if the id is sent as text.
const ID_AND_LENGTHS: usize = 36 + 5 * 4;

/// Checked events, as SQL for any database client to run.
///
/// ```
/// # use outbox_contracts::{Outbox, OutboxEvent};
/// # #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, OutboxEvent)]
/// # #[outbox(aggregate = "order", version = 1)]
/// # struct Paid { #[outbox(key)] id: u64 }
/// let insert = Outbox::default().prepare(&Paid { id: 7 })?;
/// for statement in insert.statements() {
///     // Run each of these in your transaction.
///     assert!(statement.sql().starts_with("INSERT INTO"));
///     assert_eq!(statement.parameters().len(), 5);
/// }
/// # Ok::<(), outbox_contracts::EnqueueError>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "nothing is enqueued until the statements are run"]
pub struct Insert<'a> {
    pub(crate) ids: Vec<Uuid>,
    statements: Vec<Statement<'a>>,
    /// The table of each statement, for its error.
    pub(crate) tables: Vec<Arc<Table>>,
}

impl<'a> Insert<'a> {
    /// The events' ids, in order.
    #[must_use]
    pub fn ids(&self) -> &[Uuid] {
        &self.ids
    }

    /// What to run, in order, in the transaction that holds your own writes.
    #[must_use]
    pub fn statements(&self) -> &[Statement<'a>] {
        &self.statements
    }
}

/// One outbox and its statements, which are built once.
#[derive(Debug)]
pub struct Writer {
    declaration: Declaration,
    inject_trace: Option<fn(&mut Carrier)>,
    pub(super) table: Arc<Table>,
    plain: Inserts,
    /// These name a column that only a polled outbox has, so they are used only when needed.
    with_extra_headers: Inserts,
    delete: Arc<str>,
    pub(super) cancel: Arc<str>,
}

#[derive(Debug)]
struct Inserts {
    one: Arc<str>,
    many: Arc<str>,
    scheduled: Arc<str>,
}

impl Inserts {
    fn new(declaration: &Declaration, has_extra_headers: bool) -> Self {
        let Declaration { outbox, columns, .. } = declaration;
        let names = Names::of_outbox(outbox, columns);
        let declared = columns.headers().map(|(_, column)| column);
        let headers: Vec<_> = declared.chain(has_extra_headers.then_some(EXTRA_HEADERS)).collect();
        let list = |item: &dyn Fn(usize, &str) -> String| -> String {
            (6..)
                .zip(&headers)
                .map(|(number, column)| format!(", {}", item(number, column)))
                .collect()
        };
        let typed = |column: &str, text: String| match column {
            EXTRA_HEADERS => text + "::jsonb",
            _ => names.typed(column, &text),
        };
        let names = (names.clone())
            .with("name_values", names.typed_names(columns, ["$2::text", "$3::text", "$4::text"]))
            .with("name_fields", names.typed_names(columns, ["aggregate", "key", "name"]))
            .with("header_columns", list(&|_, column| quote_identifier(column)))
            .with(
                "header_values",
                list(&|number, column| typed(column, format!("${number}::text"))),
            )
            .with("header_arrays", list(&|number, _| format!("${number}::text[]")))
            .with("header_aliases", list(&|number, _| format!("header{number}")))
            .with(
                "header_fields",
                list(&|number, column| typed(column, format!("header{number}"))),
            );
        let [lock, locks] = if declaration.lock_aggregates {
            [sql!(names, "enqueue.sql", "lock_one"), sql!(names, "enqueue.sql", "lock_many")]
        } else {
            Default::default()
        };
        let (no_extra_headers, require_column) = match has_extra_headers {
            true => ("", sql!(names, "enqueue.sql", "require_extra_headers")),
            false => (", NULL::jsonb", String::new()),
        };
        let to_schedule = sql!(
            names,
            "enqueue.sql",
            "to_schedule",
            no_extra_headers = no_extra_headers,
            require_column = require_column,
            last = 6 + headers.len(),
        );
        Self {
            scheduled: schedule::insert_sql(outbox, columns, &to_schedule).into(),
            one: sql!(names, "enqueue.sql", "one", lock = lock).into(),
            many: sql!(names, "enqueue.sql", "many", locks = locks).into(),
        }
    }
}

impl Writer {
    pub fn new(declaration: Declaration, inject_trace: Option<fn(&mut Carrier)>) -> Self {
        let names = Names::of_outbox(&declaration.outbox, &declaration.columns);
        Self {
            inject_trace,
            table: Arc::new(declaration.outbox.clone()),
            plain: Inserts::new(&declaration, false),
            with_extra_headers: Inserts::new(&declaration, true),
            delete: sql!(names, "enqueue.sql", "delete").into(),
            cancel: sql!(names, "enqueue.sql", "cancel").into(),
            declaration,
        }
    }

    pub fn one(&self, event: EncodedEvent) -> Result<Insert<'static>, Refusal> {
        let id = event.id.unwrap_or_else(Uuid::now_v7);
        let trace = header_values::current_trace(self.inject_trace);
        let (mut headers, _) = self.check(&event, id, &trace)?;
        let (inserts, due) = (self.inserts(&mut headers, Option::is_some), due_text(&event)?);
        let texts = event.into_texts(id).map(Some).into_iter().chain(headers);
        let mut insert = Insert { ids: vec![id], ..Insert::default() };
        if let Some(due) = due {
            let arrays = texts.chain([Some(due.into())]).map(|it| Parameter::TextArray(vec![it]));
            let parameters = once(Parameter::UuidArray(vec![id])).chain(arrays).collect();
            self.add(&mut insert, Statement::new(inserts.scheduled.clone(), parameters));
        } else {
            let parameters = once(Parameter::Uuid(id)).chain(texts.map(Parameter::Text)).collect();
            self.add(&mut insert, Statement::new(inserts.one.clone(), parameters));
            self.delete_if_declared(&mut insert, &[id]);
        }
        Ok(insert)
    }

    /// One statement for the events that go now, and one for those that are scheduled.
    pub fn many<'a>(
        &self,
        events: &'a [EncodedEvent],
        ids: &[Uuid],
        insert: &mut Insert<'a>,
    ) -> Result<(), Refusal> {
        insert.ids.extend(ids);
        let (later, now): (Vec<_>, Vec<_>) =
            events.iter().zip(ids.iter().copied()).partition(|(event, _)| event.due.is_some());
        let mut parts = [now, later].into_iter().filter(|part| !part.is_empty());
        parts.try_for_each(|part| self.add_statements(&part, insert))
    }

    /// Either all of `events` are scheduled, or none is.
    fn add_statements<'a>(
        &self,
        events: &[(&'a EncodedEvent, Uuid)],
        insert: &mut Insert<'a>,
    ) -> Result<(), Refusal> {
        let trace = header_values::current_trace(self.inject_trace);
        let (mut arrays, mut times) = (Vec::new(), Vec::new());
        let columns = 5 + self.declaration.columns.headers().len();
        arrays.resize_with(columns, || Vec::with_capacity(events.len()));
        let mut bytes = 0;
        for &(event, id) in events {
            let (headers, header_bytes) = self.check(event, id, &trace)?;
            let texts: [Cow<'a, str>; 4] = [
                event.info().aggregate.into(),
                event.key().into(),
                event.event_type().into(),
                event.payload_with_id(id),
            ];
            bytes += ID_AND_LENGTHS + 4 * headers.len() + header_bytes;
            bytes += texts.iter().map(|text| text.len()).sum::<usize>();
            for (array, value) in arrays.iter_mut().zip(texts.map(Some).into_iter().chain(headers))
            {
                array.push(value);
            }
            times.extend(due_text(event)?.map(|due| Some(due.into())));
        }
        if bytes > MAX_BATCH_BYTES {
            return Err(Refusal::BatchTooLarge { bytes });
        }
        let inserts = self.inserts(&mut arrays, |extra| extra.iter().any(Option::is_some));
        let ids: Vec<_> = events.iter().map(|(_, id)| *id).collect();
        let mut parameters = vec![Parameter::UuidArray(ids.clone())];
        parameters.extend(arrays.into_iter().map(Parameter::TextArray));
        if times.is_empty() {
            self.add(insert, Statement::new(inserts.many.clone(), parameters));
            self.delete_if_declared(insert, &ids);
        } else {
            parameters.push(Parameter::TextArray(times));
            self.add(insert, Statement::new(inserts.scheduled.clone(), parameters));
        }
        Ok(())
    }

    /// Leaves out the last of `values`, the extra headers, unless it `is_needed`.
    fn inserts<T>(&self, values: &mut Vec<T>, is_needed: impl Fn(&T) -> bool) -> &Inserts {
        if values.last().is_some_and(is_needed) {
            return &self.with_extra_headers;
        }
        values.pop();
        &self.plain
    }

    /// If the whole message can be delivered: the values of the declared headers, then the others
    /// as one JSON object, and the size of them all.
    fn check<'a>(
        &self,
        event: &EncodedEvent,
        id: Uuid,
        trace: &Carrier,
    ) -> Result<(Values<'a>, usize), Refusal> {
        let Declaration { columns, max_payload_bytes: limit, .. } = &self.declaration;
        event.check_complete()?;
        if event.id.is_some_and(outbox_tables::copies::is_reserved) {
            return Err(Refusal::ReservedId { event: event.info().name, id });
        }
        let mut values = header_values::of(&self.declaration, event, id, trace)?;
        let extra = header_values::extra(&self.declaration, event, trace)?;
        let mut header_bytes = extra.iter().map(|(name, value)| name.len() + value.len()).sum();
        for ((name, _), value) in columns.headers().zip(&values) {
            header_bytes += value.as_ref().map_or(0, |value| name.len() + value.len());
        }
        let object = || serde_json::Value::from_iter(extra.iter()).to_string().into();
        values.push((!extra.is_empty()).then(object));
        let is_rewritten = columns.payload_type() == PayloadType::Jsonb;
        let bytes = header_bytes
            + if is_rewritten { event.delivered_bytes() } else { event.payload().len() };
        if bytes > *limit {
            return Err(Refusal::TooLarge { event: event.info().name, bytes, limit: *limit });
        }
        Ok((values, header_bytes))
    }

    fn add<'a>(&self, insert: &mut Insert<'a>, statement: Statement<'a>) {
        insert.statements.push(statement);
        insert.tables.push(Arc::clone(&self.table));
    }

    fn delete_if_declared(&self, insert: &mut Insert<'_>, ids: &[Uuid]) {
        if self.declaration.delete_after_insert {
            let ids = vec![Parameter::UuidArray(ids.to_vec())];
            self.add(insert, Statement::new(self.delete.clone(), ids));
        }
    }
}
