//! The SQL that sets up an outbox, and applying it to a live database.

mod existing_rows;
mod grants;
mod migrate;
mod migration_files;
mod polling;
mod privileges;
mod sql;
mod steps;
mod streaming;

pub use existing_rows::ExistingRows;
pub use grants::grants;
pub use migrate::{MigrateOptions, migrate};
pub use migration_files::{Migration, migration_files};
pub use sql::{Part, Plan};

pub use crate::debezium::{Settings, Slot};
