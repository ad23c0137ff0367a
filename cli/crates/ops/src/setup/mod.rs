//! The SQL and the connector that deliver an outbox, made from one set of settings.

mod connector;
mod coverage;
mod migrate;
mod migration_files;
mod settings;
mod slot;
mod sql;

pub use connector::connector;
pub(crate) use connector::{ROUTER, STRING_CONVERTER};
pub(crate) use coverage::Coverage;
pub use coverage::ExistingRows;
pub use migrate::{MigrateOptions, migrate};
pub use migration_files::{Migration, migration_files};
pub use settings::Settings;
pub use slot::Slot;
pub use sql::{Part, Plan};

use outbox_contracts::Table;

/// An outbox, and the names under which Debezium reads it.
#[derive(Clone, Debug)]
pub struct Stream {
    pub outbox: Table,
    pub role: String,
    pub publication: String,
    pub slot: String,
    pub failover: bool,
}
