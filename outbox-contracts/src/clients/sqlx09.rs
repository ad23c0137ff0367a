//! sqlx 0.9.

use sqlx::{AssertSqlSafe, PgConnection, Postgres, Transaction};
use uuid::Uuid;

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
