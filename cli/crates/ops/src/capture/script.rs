//! The SQL that captures one table.

use outbox_contracts::{Column, Declaration, Delivery, Table};
use outbox_tables::outbox::{EXTRA_HEADERS, extra_headers_sql};
use outbox_tables::{
    Format, Names, companion, literal, quote_identifier, schedule, short_name, sql,
};
use sha2::{Digest, Sha256};

use super::settings::{Afterwards, Capture, Source};
use crate::setup::debezium::routing::legal_route;

pub const FORMAT: Format = Format { what: "the tables of capture", current: 1 };
/// A plan that was made while the table was small would go on reading all of it. The cost that
/// forbids such a plan would also have every statement of the team's expressions compiled.
const BY_INDEX: &str = " SET enable_seqscan = off SET jit = off";

pub struct Script<'a> {
    pub(super) capture: &'a Capture,
    declaration: &'a Declaration,
    delivery: Delivery,
    pub(super) names: Names,
}

/// One of the settings that give a value.
pub(super) struct Expression {
    pub name: &'static str,
    /// With its cast. `NULL` if the setting is left out.
    pub sql: String,
    pub is_required: bool,
}

impl<'a> Script<'a> {
    pub fn new(capture: &'a Capture, declaration: &'a Declaration, delivery: Delivery) -> Self {
        let source = &capture.source;
        let names = names_for(declaration, source)
            .with("alias", quote_identifier(&source.name))
            .with("their_schema", quote_identifier(&source.schema))
            .with("path", format!("{}, public, pg_temp", quote_identifier(&source.schema)))
            .with("pending", enclosed(capture.pending.as_deref().unwrap_or("true")))
            .with("has_pending", capture.pending.is_some())
            .with("has_mark", capture.afterwards != Afterwards::Leave);
        let names = names.clone().with("has_trigger", sql!(names, "parts.sql", "has_trigger"));
        let mut script = Self { capture, declaration, delivery, names };
        let digest = hash(&script.functions_with(""));
        script.names = script.names.with("digest", digest);
        script
    }

    /// Everything, for another tool to run in one transaction.
    pub fn whole(&self) -> String {
        let trials = pairs(self.trials());
        let try_expressions = sql!(self.names, "parts.sql", "try_expressions", trials = trials);
        [try_expressions + ";\n", self.functions(), self.record(), self.attach()].join("\n")
    }

    /// Our tables and this table's functions. It locks nothing of the team's.
    pub(super) fn functions(&self) -> String {
        let mut sql = sql!(self.names, "tables.sql") + "\n";
        if self.delivery == Delivery::Debezium && self.capture.headers.is_some() {
            sql += &extra_headers_sql(&self.declaration.outbox);
            sql += &index_dropped_headers_sql(self.declaration);
        }
        sql + &self.functions_with(&self.digest())
    }

    pub(super) fn record(&self) -> String {
        sql!(self.names, "parts.sql", "record") + ";\n"
    }

    /// Takes the pending rows and creates the trigger, unless it is there.
    pub(super) fn attach(&self) -> String {
        sql!(self.names, "parts.sql", "attach") + ";\n"
    }

    pub(super) fn digest(&self) -> String {
        self.names.fill("{digest}", &[])
    }

    /// The settings under which the expressions run, as statements for one transaction.
    pub(super) fn set_local(&self) -> String {
        let settings = self
            .names
            .fill(sql!("parts.sql", "settings").replace("SET ", "; SET LOCAL ").as_str(), &[]);
        settings.trim_start_matches(';').to_owned()
    }

    /// In the order in which `functions.sql` takes them.
    pub(super) fn expressions(&self) -> [Expression; 7] {
        let Capture { id, aggregate, key, event_type, payload, headers, not_before, .. } =
            self.capture;
        let expression = |name, text: Option<&String>, cast: &str, is_required| {
            let sql = format!("{}::{cast}", text.map_or("NULL".to_owned(), |it| enclosed(it)));
            Expression { name, sql, is_required }
        };
        let mut headers = expression("headers", headers.as_ref(), "jsonb", false);
        headers.sql = format!("nullif({}, 'null')", headers.sql);
        [
            expression("id", id.as_ref(), "uuid", false),
            expression("aggregate", Some(aggregate), "text", true),
            expression("key", key.as_ref(), "text", false),
            expression("type", Some(event_type), "text", true),
            expression(
                "payload",
                Some(payload),
                self.declaration.columns.payload_type().as_str(),
                true,
            ),
            headers,
            expression("not-before", not_before.as_ref(), "timestamptz", false),
        ]
    }

    /// For each setting, a statement that fails if the setting is wrong. None touches a row.
    pub(super) fn trials(&self) -> Vec<(&'static str, String)> {
        // As in the trigger, there is no system column. `WHERE` refuses aggregates and sets.
        let no_row = self
            .names
            .fill("EXPLAIN SELECT FROM (SELECT (NULL::{table}).* LIMIT 0) AS {alias}", &[]);
        let trial = |it: Expression| (it.name, format!("{no_row} WHERE {} IS NULL", it.sql));
        let mut trials = self.expressions().map(trial).into_iter().collect::<Vec<_>>();
        trials.push(("pending", format!("{no_row} WHERE {}", self.names.fill("{pending}", &[]))));
        if let Some(order) = &self.capture.order {
            let select = self.names.fill("EXPLAIN SELECT FROM {table} AS {alias} ORDER BY", &[]);
            trials.push(("order", format!("{select} {order}")));
        }
        let change = self.change().map(|change| format!("EXPLAIN {change} WHERE false"));
        trials.extend(change.map(|change| (self.mark_name(), change)));
        trials
    }

    pub(super) fn mark_name(&self) -> &'static str {
        if self.capture.afterwards == Afterwards::Delete { "delete" } else { "mark" }
    }

    /// The statement that marks or deletes, up to its `WHERE`.
    fn change(&self) -> Option<String> {
        let table = self.names.fill("{table} AS {alias}", &[]);
        match &self.capture.afterwards {
            Afterwards::Leave => None,
            Afterwards::Mark(list) => Some(format!("UPDATE {table} SET {}", ended(list))),
            Afterwards::Delete => Some(format!("DELETE FROM {table}")),
        }
    }

    fn functions_with(&self, digest: &str) -> String {
        let mut names = self.with_marking(self.with_insert(self.names.clone()));
        for name in ["replan", "new_id", "likely_order", "restore", "select_pending"] {
            let filled = names.fill(sql::statement(include_str!("parts.sql"), name), &[]);
            names = names.with(name, filled + " ");
        }
        let one_row = names.fill("(SELECT ($1).*) AS {alias}", &[]);
        let probe = |sql: &str| format!("SELECT {sql} FROM {one_row}");
        let expressions = self.expressions();
        let probes = expressions.iter().map(|it| (it.name, probe(&format!("{}::text", it.sql))));
        let settings = sql!(names, "parts.sql", "settings");
        sql!(
            names,
            "functions.sql",
            digest = digest,
            settings = settings.clone() + BY_INDEX,
            scan_settings = settings,
            one_row = format!("{one_row} WHERE {}", names.fill("{replan}", &[])),
            mapped = expressions.each_ref().map(|it| it.sql.as_str()).join(",\n            "),
            probes = pairs(probes),
            aggregate_probe = probe(&expressions[1].sql),
            key_probe = probe(&expressions[2].sql),
            pending_probe = probe(&names.fill("{pending} IS TRUE", &[])),
            order = self.capture.order.as_deref().map_or("NULL".to_owned(), literal),
            stop_forcing = sql!(names, "parts.sql", "stop_forcing") + ";",
            force_again = sql!(names, "parts.sql", "force_again") + ";",
        )
    }

    /// The placeholders for writing to the outbox.
    fn with_insert(&self, names: Names) -> Names {
        let Declaration { outbox, columns, topics, cloud_events_source, .. } = self.declaration;
        let has_own_headers = self.capture.headers.is_some();
        let (mut targets, mut values, mut declared) = (String::new(), String::new(), Vec::new());
        for (name, column) in columns.headers() {
            let name = name.to_ascii_lowercase();
            targets += &format!(", {}", quote_identifier(column));
            values += &format!(
                ",\n                {}",
                sql!(names, "parts.sql", "declared_header", name = name)
            );
            declared.push(literal(&name));
        }
        if has_own_headers {
            let extra = sql!(names, "parts.sql", "extra_headers", declared = declared.join(", "));
            targets += &format!(", {EXTRA_HEADERS}");
            values += &format!(",\n                {extra}");
        }
        let schedule = self.capture.not_before.as_ref().map(|_| {
            let no_extra_headers = if has_own_headers { "" } else { ", NULL::jsonb" };
            let names = names.clone().with("header_values", &values);
            let row = sql!(names, "parts.sql", "to_schedule", no_extra_headers = no_extra_headers);
            let insert = schedule::insert_sql(outbox, columns, &row);
            let short_key = short_name(&names.fill(r#""the event".{aggregateid}::text"#, &[]));
            format!(
                "\n{};",
                sql!(names, "parts.sql", "schedule", insert = insert, short_key = short_key)
            )
        });
        let faults = (self.delivery == Delivery::Debezium).then(|| {
            let (routed, part) = legal_route(topics);
            let (name, column) = if routed == Column::Type {
                ("type", "{type}")
            } else {
                ("aggregate", "{aggregatetype}")
            };
            let names =
                names.clone().with("routed_name", name).with("routed", names.fill(column, &[]));
            let max = self.declaration.max_payload_bytes;
            format!(
                "\n{}",
                sql!(names, "parts.sql", "debezium_faults", topic_part = part, max = max)
            )
        });
        let cloud_events = cloud_events_source.as_ref().map(|source| {
            format!("\n{};", sql!(names, "parts.sql", "add_cloud_events", events_source = source))
        });
        // A row whose headers Debezium drops stays, for `status` to find.
        let unless = if has_own_headers { " AND extra_headers IS NULL" } else { "" };
        let delete = self.declaration.delete_after_insert.then(|| {
            format!(
                "\n{};",
                sql!(names, "parts.sql", "delete_after_insert", unless_headers = unless)
            )
        });
        names
            .with("header_columns", targets)
            .with("header_values", values)
            .with(
                "on_conflict",
                self.capture.id.as_ref().map_or("", |_| "\n        ON CONFLICT DO NOTHING"),
            )
            .with("schedule", schedule.unwrap_or_default())
            .with("debezium_faults", faults.unwrap_or_default())
            .with("add_cloud_events", cloud_events.unwrap_or_default())
            .with("delete_after_insert", delete.unwrap_or_default())
    }

    /// The placeholders for changing the team's row.
    fn with_marking(&self, names: Names) -> Names {
        let set = |value: &str| sql!(names, "parts.sql", "set_marking", marking = value) + ";";
        let (begin, end) = (set(&names.fill("{stem}", &[])), set(""));
        let is_marked = matches!(self.capture.afterwards, Afterwards::Mark(_));
        let is_still_pending = match is_marked && self.capture.pending.is_some() {
            true => names.fill("{pending} IS TRUE", &[]),
            false => "false".to_owned(),
        };
        let change = self.change();
        let names = names
            .with("begin_marking", begin)
            .with("end_marking", end)
            .with("change", change.as_deref().unwrap_or_default())
            .with("is_still_pending", is_still_pending);
        let at_place = change.as_ref().map(|_| sql!(names, "parts.sql", "mark_at_place") + ";");
        let by_values = "{change} WHERE {pending} AND ROW({alias}.*)::text IN (SELECT (";
        let of_kept = ")::text FROM {unmapped} AS kept WHERE kept.number = ANY ($1))";
        (names.clone())
            .with("mark_at_place", at_place.unwrap_or_default())
            .with("mark_by_values", names.fill(by_values, &[]))
            .with("of_kept_rows", names.fill(of_kept, &[]))
            .with("lock_pending", if change.is_some() { "\nFOR UPDATE" } else { "" })
            .with("mark_name", self.mark_name())
    }
}

/// The outbox, its columns, and the tables that every capture into it shares.
pub(super) fn shared_names(declaration: &Declaration) -> Names {
    let outbox = &declaration.outbox;
    let mut names = Names::of_outbox(outbox, &declaration.columns).with("current", FORMAT.current);
    for suffix in ["captures", "unmapped", "unmapped_key", "keep"] {
        names = names.with(suffix, companion(outbox, suffix));
    }
    names.with("unmapped_key_name", quote_identifier(companion(outbox, "unmapped_key").name()))
}

/// Those, the table `source` and its functions.
pub(super) fn names_for(declaration: &Declaration, source: &Source) -> Names {
    let (stem, schema) = (stem(&declaration.outbox, source), declaration.outbox.schema());
    let function = format!("{}.{stem}", quote_identifier(schema));
    let mut names = shared_names(declaration).with("trigger", &function).with("stem", stem);
    for suffix in ["send", "mark", "take", "retry", "remark"] {
        names = names.with(suffix, format!("{function}_{suffix}"));
    }
    names
        .with("source", source)
        .with("table", source.quoted())
        .with("schema_name", &source.schema)
        .with("table_name", &source.name)
}

/// The trigger's name. Two whole names would not fit into one. A change here would orphan triggers.
pub(super) fn stem(outbox: &Table, source: &Source) -> String {
    format!("outbox_capture_{}", hash(&format!("{outbox} {}", source.quoted())))
}

pub(super) fn drop_sql(declaration: &Declaration, source: &Source) -> String {
    sql!(names_for(declaration, source), "parts.sql", "drop")
}

/// For an outbox under Debezium. It does nothing if there is no column for such headers.
pub fn index_dropped_headers_sql(Declaration { outbox, columns, .. }: &Declaration) -> String {
    let index = companion(outbox, "dropped");
    let names =
        Names::of_outbox(outbox, columns).with("index_name", quote_identifier(index.name()));
    sql!(names, "parts.sql", "index_dropped_headers", index = index) + ";\n"
}

/// The items of a two-dimensional array.
fn pairs(pairs: impl IntoIterator<Item = (&'static str, String)>) -> String {
    let pair = |(name, sql): (_, String)| {
        format!("\n                [{}, {}]", literal(name), literal(&sql))
    };
    pairs.into_iter().map(pair).collect::<Vec<_>>().join(",")
}

fn enclosed(sql: &str) -> String {
    format!("({})", ended(sql))
}

/// A line break ends a comment.
fn ended(sql: &str) -> String {
    if sql.contains("--") { format!("{sql}\n") } else { sql.to_owned() }
}

fn hash(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..6])
}
