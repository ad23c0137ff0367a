//! sqlx 0.9.

use sqlx::{AssertSqlSafe, Connection, Error, Executor, PgConnection, Postgres, Transaction};
use uuid::Uuid;

use super::{
    InTransaction, NO_ACTIVE_TRANSACTION, OutboxConnection, OutboxTransaction, PROVE_TRANSACTION,
};
use crate::{Batch, EnqueueError, Insert, Outbox, Outgoing, Parameter, Statement};

/// Runs `statement`, and returns the number of rows that it reports.
pub async fn execute(
    connection: &mut PgConnection,
    statement: &Statement<'_>,
) -> sqlx::Result<u64> {
    let mut query = sqlx::query(AssertSqlSafe(statement.sql.clone()));
    for parameter in statement.parameters() {
        query = match parameter {
            Parameter::Text(text) => query.bind(text.as_deref()),
            Parameter::TextArray(texts) => {
                query.bind(texts.iter().map(Option::as_deref).collect::<Vec<_>>())
            }
            Parameter::Uuid(id) => query.bind(id),
            Parameter::UuidArray(ids) => query.bind(ids),
        };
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

impl Outbox {
    /// Inserts `event` within `tx`, and returns its id: a UUID v7, unless one was chosen.
    ///
    /// # Errors
    ///
    /// Only [`EnqueueError::Database`] aborts the transaction.
    pub fn enqueue<'a, 'c, E: Outgoing>(
        &'a self,
        tx: &'a mut Transaction<'c, Postgres>,
        event: &E,
    ) -> impl Future<Output = Result<Uuid, EnqueueError>> + Send + use<'a, 'c, E> {
        // Encoding first keeps the future `Send` even when the event is not `Sync`.
        let insert = self.prepare(event);
        async move { Ok(self.run(tx, insert?).await?[0]) }
    }

    /// Inserts all of `batch` in one statement, and returns the ids in the batch's order.
    ///
    /// # Errors
    ///
    /// If one event is refused, none is inserted. Only [`EnqueueError::Database`] aborts the
    /// transaction.
    pub async fn enqueue_batch(
        &self,
        tx: &mut Transaction<'_, Postgres>,
        batch: &Batch,
    ) -> Result<Vec<Uuid>, EnqueueError> {
        self.run(tx, self.prepare_batch(batch)?).await
    }

    async fn run(
        &self,
        connection: &mut PgConnection,
        insert: Insert<'_>,
    ) -> Result<Vec<Uuid>, EnqueueError> {
        for statement in insert.statements() {
            let failed = |source| EnqueueError::Database { table: self.table().clone(), source };
            execute(connection, statement).await.map_err(failed)?;
        }
        Ok(insert.ids().to_vec())
    }
}

impl Batch {
    /// Inserts the events into `public.outbox` within `tx`, and returns their ids.
    ///
    /// # Errors
    ///
    /// As for [`Outbox::enqueue_batch`].
    pub async fn enqueue(
        &self,
        tx: &mut Transaction<'_, Postgres>,
    ) -> Result<Vec<Uuid>, EnqueueError> {
        Outbox::standard().enqueue_batch(tx, self).await
    }
}
