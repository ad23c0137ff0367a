//! tokio-postgres 0.7. A transaction of deadpool-postgres dereferences to its own.

use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Error, Transaction};

use super::OutboxTransaction;
use crate::{Parameter, Statement};

impl OutboxTransaction for &Transaction<'_> {
    type Error = Error;

    async fn __execute(&mut self, statement: &Statement<'_>) -> Result<u64, Error> {
        let texts: Vec<_> = statement.parameters().iter().map(Parameter::to_text).collect();
        // With the types given, it takes one round trip and leaves no prepared statement behind.
        let typed = texts.iter().map(|text| (text as &(dyn ToSql + Sync), Type::TEXT));
        self.execute_typed(statement.sql(), &typed.collect::<Vec<_>>()).await
    }
}
