//! The polling relay.

mod schema;

pub use schema::setup_sql;
#[doc(hidden)]
pub use schema::{FORMAT, SHARD_OF_ROW, SHARDS, Tables};
