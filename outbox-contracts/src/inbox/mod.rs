//! Applying each event once, in the transaction of its handler.

mod tables;

pub use tables::setup_sql;
