//! A consumer's inbox, and the statement that claims an event in it. No database client is used.

use std::sync::Arc;

use outbox_tables::claim::claim_sql;
use outbox_tables::copies;
use uuid::Uuid;

use crate::{Parameter, Statement, Table};

/// One consumer's record of the events that it is done with.
///
/// A `Dispatcher` claims events for its handlers. Without one:
///
/// ```no_run
/// # #[cfg(feature = "postgres")]
/// # async fn run(pool: sqlx::PgPool, id: uuid::Uuid) -> Result<(), Box<dyn std::error::Error>> {
/// let inbox = outbox_contracts::inbox::Inbox::new("billing");
/// let mut tx = pool.begin().await?;
/// if inbox.claim(&mut tx, id).await? {
///     // The effect goes here.
/// }
/// tx.commit().await?;
/// # Ok(()) }
/// ```
///
/// A claim covers every version in which the change was sent, so claim only what you can read.
#[derive(Clone, Debug)]
pub struct Inbox {
    consumer_id: String,
    table: Table,
    /// False if nobody has named the table, so that a declaration may.
    #[cfg_attr(not(feature = "dispatcher"), allow(dead_code, reason = "the dispatcher reads it"))]
    pub(super) is_table_named: bool,
    claim_sql: Arc<str>,
}

impl Inbox {
    /// The inbox of `consumer_id` in `public.inbox`. All instances of a service share one id, and
    /// under a new id every event is new again.
    #[must_use]
    pub fn new(consumer_id: impl Into<String>) -> Self {
        let inbox = Self::in_table(crate::Declaration::default().inbox, consumer_id);
        Self { is_table_named: false, ..inbox }
    }

    /// The inbox of `consumer_id` in `table`.
    #[must_use]
    pub fn in_table(table: Table, consumer_id: impl Into<String>) -> Self {
        Self {
            consumer_id: consumer_id.into(),
            claim_sql: claim_sql(&table).into(),
            table,
            is_table_named: true,
        }
    }

    pub(crate) fn consumer_id(&self) -> &str {
        &self.consumer_id
    }

    #[cfg_attr(not(feature = "dispatcher"), allow(dead_code, reason = "the dispatcher calls it"))]
    pub(crate) fn table(&self) -> &Table {
        &self.table
    }

    /// The claim of an event, for any database client to run in the transaction of the effect.
    ///
    /// It reports one row if the event is new to this consumer, and none otherwise. It reads
    /// `<table>_format`, and fails unless the inbox has this release's format.
    #[must_use]
    pub fn claim_statement(&self, event_id: Uuid) -> Statement<'_> {
        let parameters = vec![
            Parameter::text(self.consumer_id()),
            Parameter::Uuid(event_id),
            Parameter::UuidArray(copies::all_ids(event_id)),
        ];
        Statement::new(self.claim_sql.clone(), parameters)
    }
}

#[cfg(feature = "postgres")]
impl Inbox {
    /// Records the event within `tx`, and returns whether it is new to this consumer. If another
    /// transaction has just claimed it, this waits for that one to commit or roll back. The role
    /// must be able to write the inbox and read `<table>_format`.
    ///
    /// # Errors
    ///
    /// Fails if the statement does, which aborts the transaction.
    pub async fn claim(
        &self,
        tx: &mut sqlx::PgTransaction<'_>,
        event_id: Uuid,
    ) -> Result<bool, super::InboxError> {
        use super::InboxError::{Database, NotSetUp};
        const UNDEFINED_TABLE: &str = "42P01";

        crate::clients::OutboxTransaction::claim(tx, self, event_id).await.map_err(|source| {
            let table = self.table.clone();
            let refusal = source.as_database_error();
            let format = refusal.and_then(|it| outbox_tables::claim::refused_format(it.message()));
            let code = refusal.and_then(|it| it.code());
            match format {
                Some(found) => self.wrong_format(found),
                None if code.is_some_and(|it| it == UNDEFINED_TABLE) => NotSetUp { table, source },
                None => Database { table, source },
            }
        })
    }
}
