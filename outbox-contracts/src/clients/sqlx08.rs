//! sqlx 0.8.

use sqlx08::{Connection, Error, Executor, PgConnection, Postgres, Transaction};

use super::{
    InTransaction, NO_ACTIVE_TRANSACTION, OutboxConnection, OutboxTransaction, PROVE_TRANSACTION,
};
use crate::Statement;

async fn execute(connection: &mut PgConnection, statement: &Statement<'_>) -> Result<u64, Error> {
    let mut query = sqlx08::query(statement.sql());
    for parameter in statement.parameters() {
        query = query.bind(parameter.to_text());
    }
    Ok(query.execute(connection).await?.rows_affected())
}

impl OutboxTransaction for &mut Transaction<'_, Postgres> {
    type Error = Error;

    async fn __execute(&mut self, statement: &Statement<'_>) -> Result<u64, Error> {
        execute(self, statement).await
    }
}

impl OutboxTransaction for &mut InTransaction<'_, PgConnection> {
    type Error = Error;

    async fn __execute(&mut self, statement: &Statement<'_>) -> Result<u64, Error> {
        execute(self.0, statement).await
    }
}

impl OutboxConnection for PgConnection {
    type Error = Error;

    async fn __is_in_transaction(&mut self) -> Result<bool, Error> {
        if self.is_in_transaction() {
            return Ok(true);
        }
        match self.execute(PROVE_TRANSACTION).await {
            Err(Error::Database(error)) if error.code() == Some(NO_ACTIVE_TRANSACTION.into()) => {
                Ok(false)
            }
            answer => answer.map(|_| true),
        }
    }
}
