//! The adapters that run a [`Statement`](crate::Statement) on a database client.

#[cfg(feature = "postgres")]
pub(crate) mod sqlx09;
