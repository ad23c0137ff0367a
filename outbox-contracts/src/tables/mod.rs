//! The names, columns, set-up SQL and formats of every table. No database client is used here.

mod columns;
mod ddl;
pub mod effect;
mod event_sql;
mod format;
mod header_names;
pub mod inbox;
pub mod order;
pub mod outbox;
pub mod relay;
mod relay_checks;
pub mod row_order;
mod sql_columns;
mod sql_text;
mod table;

pub use columns::{Column, Columns, ColumnsBuilder, InvalidColumns, PayloadType};
pub use ddl::{add_column, create_index};
pub use effect::EFFECT_FORMAT;
pub use event_sql::{EventSql, short_name};
pub use format::{Format, FormatError};
pub use inbox::{INBOX_FORMAT, InboxTables};
pub use order::{SHARD_OF_ROW, SHARDS, shard_of};
pub use relay::{RELAY_FORMAT, RelayTables};
pub use relay_checks::{hidden_by_row_security_sql, is_live};
pub use sql_columns::SqlColumns;
pub use sql_text::{do_block, literal, quote_identifier};
pub use table::{InvalidName, Table, companion};
