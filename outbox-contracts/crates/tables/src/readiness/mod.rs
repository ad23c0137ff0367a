//! Whether a database is ready for an outbox. The relay refuses on these faults, `migrate` on those
//! that it cannot mend, and `doctor` reports them all.

mod access;
mod columns;
mod deletes;
mod order;
mod shape;

use outbox_declaration::{Column, Columns, Delivery, Table, Topics};
use sqlx::PgConnection;

pub use self::access::hidden_by_row_security_sql;
pub use self::columns::{CAPTURE, rename_advice};
pub use self::shape::{FoundColumn, Sequence, Shape, WRITTEN, known_names, sent_names};
use crate::record::{self, Record};
use crate::{RELAY_FORMAT, RelayTables, catalog};

#[derive(Clone, Copy, Debug)]
pub struct Subject<'a> {
    pub outbox: &'a Table,
    pub columns: &'a Columns,
    pub delivery: Delivery,
    /// The role that relays connect as. `None` stands for each table's owner.
    pub relay_role: Option<&'a str>,
    pub topics: &'a Topics,
    /// False if the topics are the default ones only because nobody has named any.
    pub topics_are_stated: bool,
}

#[derive(Debug, Default)]
pub struct Readiness {
    /// `None` if there is no outbox.
    pub shape: Option<Shape>,
    /// A wrong format comes first, since it may be the cause of the others.
    pub faults: Vec<Fault>,
    /// The tables that have row-level security, and hide no row from the role.
    pub secured_tables: Vec<String>,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}; {}", fixes.join("; "))]
pub struct Fault {
    pub kind: FaultKind,
    pub level: Level,
    pub message: String,
    /// The way out, and then any other.
    pub fixes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    NoOutbox,
    MissingColumn(Column),
    MissingHeader,
    WrongType(Column),
    /// Anything else about a column: NULL, a default, an index.
    ColumnDefinition,
    Unlogged,
    UndeletableRows,
    MissingRelayTables,
    OlderFormat,
    NewerFormat,
    MissingGrant,
    HiddenRows,
    OtherTopics,
    MissingTriggers,
    SequenceBehind,
    /// Overlapping transactions are not put into commit order.
    Unordered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// A relay would lose events or stall, so it does not start.
    StopsRelay,
    /// Writers or Debezium fail, or events can be lost.
    Error,
    /// Nothing fails yet.
    Warning,
    /// It may well be meant.
    Note,
}

impl Fault {
    fn new(kind: FaultKind, level: Level, message: String, fix: impl Into<String>) -> Self {
        Self { kind, level, message, fixes: vec![fix.into()] }
    }
}

impl Subject<'_> {
    fn migrate(&self) -> &'static str {
        match self.delivery {
            Delivery::Debezium => "run `outbox-contracts migrate`",
            Delivery::Polling => "run `outbox-contracts migrate --delivery polling`",
        }
    }
}

/// Finds every fault. It only reads, and needs no right to any table.
pub async fn check(tx: &mut PgConnection, subject: Subject<'_>) -> sqlx::Result<Readiness> {
    let mut found = Readiness::default();
    // `migrate` may commit meanwhile, and the old columns must not be judged by the new format.
    if subject.delivery == Delivery::Polling {
        found.faults.extend(wrong_format(tx, subject.outbox).await?);
    }
    let Some(shape) = Shape::read(tx, subject.outbox).await? else {
        let message = format!("there is no table {}", subject.outbox);
        let fault = Fault::new(FaultKind::NoOutbox, Level::StopsRelay, message, subject.migrate());
        return Ok(Readiness { faults: vec![fault], ..found });
    };
    if subject.delivery == Delivery::Polling {
        found.faults.extend(other_topics(tx, subject).await?);
    }
    let mut of_columns = columns::check(&shape, subject);
    if !record::outboxes(tx).await?.contains(subject.outbox) {
        of_columns.iter_mut().for_each(columns::remove_breaking_fixes);
    }
    found.faults.extend(of_columns);
    if subject.delivery == Delivery::Polling {
        access::check(tx, &shape, subject, &mut found).await?;
        if found.faults.iter().all(|fault| fault.level != Level::StopsRelay) {
            found.faults.extend(order::check(tx, &shape, subject).await?);
        }
        found.faults.extend(deletes::check(tx, subject.outbox).await?);
    }
    Ok(Readiness { shape: Some(shape), ..found })
}

async fn wrong_format(tx: &mut PgConnection, outbox: &Table) -> sqlx::Result<Option<Fault>> {
    let found = catalog::format_in(tx, &RelayTables::of(outbox).format).await?;
    let Some(Err(error)) = found.map(|found| RELAY_FORMAT.require_current(Some(found))) else {
        return Ok(None);
    };
    let kind = if error.is_newer() { FaultKind::NewerFormat } else { FaultKind::OlderFormat };
    Ok(Some(Fault::new(kind, Level::StopsRelay, error.mismatch(), error.way_out())))
}

/// A container that lacks `outbox.toml` must not send to the default topics. Stated topics only
/// warn, since a change of topics is rolled out before or after `migrate`.
async fn other_topics(tx: &mut PgConnection, subject: Subject<'_>) -> sqlx::Result<Option<Fault>> {
    let recorded = Record::read(tx, subject.outbox).await?.and_then(|record| record.topics);
    let own = record::describe(subject.topics);
    Ok(recorded.filter(|recorded| *recorded != own).map(|recorded| {
        let (level, relay) = match subject.topics_are_stated {
            true => (Level::Warning, "with these settings sends"),
            false => (Level::StopsRelay, "with no outbox.toml would send"),
        };
        let outbox = subject.outbox;
        let message = format!(
            "{outbox} was set up for the topics `{recorded}`, and a relay {relay} to `{own}`"
        );
        let fix =
            "give the relay the outbox.toml that `migrate` had, or run `migrate` with the new one";
        Fault::new(FaultKind::OtherTopics, level, message, fix)
    }))
}
