//! The one description of an outbox.

use serde::Deserialize;

use crate::sections::Sections;
use crate::table::{MAX_IDENTIFIER_BYTES, is_identifier};
use crate::{Columns, Table, Topics};

/// The headers of a CloudEvent in binary mode.
pub const CLOUD_EVENTS_HEADERS: [&str; 7] =
    ["ce_specversion", "ce_id", "ce_source", "ce_type", "ce_subject", "ce_time", "content-type"];

/// What `[database]` and `[topics]` of `outbox.toml` say, checked.
///
/// Enqueue, the relay, the dispatcher and the command all take this value. Get your crate's with
/// `outbox_contracts::declaration!()`, or read one at run time:
///
/// ```
/// let declaration: outbox_contracts::Declaration = "database.table = 'shop_outbox'".parse()?;
/// assert_eq!(declaration.outbox.name(), "shop_outbox");
/// # Ok::<(), outbox_contracts::InvalidDeclaration>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "Sections")]
pub struct Declaration {
    /// The outbox table.
    pub outbox: Table,
    /// Its columns and headers.
    pub columns: Columns,
    /// Where each aggregate's events go.
    pub topics: Topics,
    /// The inbox of this service's consumers.
    pub inbox: Table,
    /// The table of remote effects.
    pub effects: Table,
    /// Who uses the tables.
    pub roles: Roles,
    /// `None` leaves it to what `migrate` recorded.
    pub delivery: Option<Delivery>,
    /// The largest message: the payload as it is delivered, and the event's headers. The default,
    /// 1,040,000 bytes, fits Kafka's default limits with the key and our own headers.
    pub max_payload_bytes: usize,
    /// Whether writers of one aggregate take turns until they commit.
    ///
    /// Two transactions that lock two aggregates in opposite order deadlock; a batch takes its
    /// locks in sorted order. A default server has room for about 10,000 locks in all.
    pub lock_aggregates: bool,
    /// Whether each row is deleted in the transaction that inserts it. Debezium still reads the
    /// insert, but nothing is left to replay. An outbox that has the relay's tables keeps its rows.
    pub delete_after_insert: bool,
    /// If set, every event is sent as a CloudEvent in binary mode, from this source, a URI
    /// reference. The payload stays as it is, and the `ce_` headers and `content-type` are filled.
    pub cloud_events_source: Option<String>,
    pub(crate) is_stated: bool,
}

/// How events leave the outbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Delivery {
    /// Debezium reads the WAL.
    Debezium,
    /// The relay reads the table.
    Polling,
}

/// `[database.roles]`: whom `sql --grants` names, and whose rights `doctor` checks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Roles {
    /// Enqueues, and handles events.
    pub application: Option<String>,
    /// Runs the relay.
    pub relay: Option<String>,
    /// Runs the commands that look and repair.
    pub operator: Option<String>,
}

/// What holds when there is no file.
impl Default for Declaration {
    fn default() -> Self {
        Self {
            outbox: Table::in_public("outbox"),
            columns: Columns::default(),
            topics: Topics::default(),
            inbox: Table::in_public("inbox"),
            effects: Table::in_public("remote_effect"),
            roles: Roles::default(),
            delivery: None,
            max_payload_bytes: 1_040_000,
            lock_aggregates: false,
            delete_after_insert: false,
            cloud_events_source: None,
            is_stated: false,
        }
    }
}

impl Declaration {
    /// Whether it was read from a file, and is not only the defaults.
    #[must_use]
    pub fn is_stated(&self) -> bool {
        self.is_stated
    }
}

/// Refuses a role's name that PostgreSQL would cut in silence.
pub fn check_role(setting: &str, role: &str) -> Result<(), String> {
    if is_identifier(role, MAX_IDENTIFIER_BYTES) {
        return Ok(());
    }
    Err(format!(
        "{setting} is {role:?}; use 1 to {MAX_IDENTIFIER_BYTES} bytes and no control character"
    ))
}
