//! The database clients. Each needs [its feature](crate#features).
//!
//! `event.enqueue(&mut tx)` takes a transaction of sqlx, tokio-postgres, deadpool or SeaORM, and
//! needs nothing from this module. A plain connection gives a transaction through
//! [`OutboxConnection`], or through `DieselConnection`. [`OutboxTransaction`] puts enqueue and the
//! inbox's claim on the transaction itself.
//!
//! On any other client, run the statements of [`Outbox::prepare`] and [`Inbox::claim_statement`].

pub(crate) mod adapter;
#[cfg(feature = "diesel-2")]
pub(crate) mod diesel;
#[cfg(feature = "diesel-async-0_10")]
mod diesel_async;
#[cfg(any(feature = "sea-orm-1", feature = "sea-orm-2"))]
pub(crate) mod sea_orm;
#[cfg(any(feature = "postgres", feature = "sqlx-0_8"))]
pub(crate) mod sqlx;
pub(crate) mod statement;
#[cfg(feature = "tokio-postgres-0_7")]
pub(crate) mod tokio_postgres;

use uuid::Uuid;

pub use self::adapter::{AnyTransaction, Enqueuing, Readable};
pub(crate) use self::adapter::{Awaited, Client, Reading, Style, finish};
#[cfg(feature = "diesel-2")]
pub use self::diesel::{DieselConnection, DieselTransaction};
use crate::inbox::Inbox;
use crate::producer::Refusal;
use crate::{Batch, EnqueueError, Insert, Outbox, Outgoing};

/// The client's error where a type does not name one.
#[cfg(feature = "postgres")]
pub(crate) type DefaultClientError = ::sqlx::Error;
#[cfg(not(feature = "postgres"))]
pub(crate) type DefaultClientError = std::convert::Infallible;

/// Succeeds only inside a transaction, and changes nothing there. Clients ask this when they have
/// begun none themselves, since the caller may have written `BEGIN` by hand.
#[cfg(any(feature = "postgres", feature = "sqlx-0_8", feature = "diesel-2"))]
const PROVE_TRANSACTION: &str = "SAVEPOINT outbox_contracts; RELEASE outbox_contracts";

/// A reference to a transaction of one of the asynchronous clients.
pub trait OutboxTransaction: Client<Style = Awaited> {
    /// Inserts `event`, and returns its id: a UUID v7, unless one was chosen.
    ///
    /// # Errors
    ///
    /// Only [`EnqueueError::Database`] aborts the transaction.
    fn enqueue(
        self,
        outbox: &Outbox,
        event: &impl Outgoing,
    ) -> impl Future<Output = Result<Uuid, EnqueueError<Self::Error>>> + Send {
        insert_one(self, outbox.insert(event))
    }

    /// Inserts all of `batch` in one statement, and returns the ids in the batch's order.
    ///
    /// # Errors
    ///
    /// If one event is refused, none is inserted. Only [`EnqueueError::Database`] aborts the
    /// transaction.
    fn enqueue_batch(
        self,
        outbox: &Outbox,
        batch: &Batch,
    ) -> impl Future<Output = Result<Vec<Uuid>, EnqueueError<Self::Error>>> + Send {
        insert(self, outbox.insert_batch(batch))
    }

    /// Records `event_id` in the inbox. Apply the event's effect, in this transaction, only if
    /// that returns `true`.
    ///
    /// # Errors
    ///
    /// Fails if the inbox cannot be written to, which aborts the transaction.
    fn claim(
        mut self,
        inbox: &Inbox,
        event_id: Uuid,
    ) -> impl Future<Output = Result<bool, Self::Error>> + Send {
        async move { Ok(self.__execute(&inbox.claim_statement(event_id)).await? == 1) }
    }
}

impl<C: Client<Style = Awaited>> OutboxTransaction for C {}

/// A connection whose type does not say whether it is in a transaction: sqlx's `PgConnection`, or
/// diesel-async's `AsyncPgConnection`. Only this crate implements it.
///
/// ```no_run
/// use outbox_contracts::clients::OutboxConnection;
/// # use outbox_contracts::OutboxEvent;
///
/// # #[cfg(feature = "postgres")]
/// async fn save(
///     connection: &mut sqlx::PgConnection,
///     event: &impl OutboxEvent,
/// ) -> Result<(), Box<dyn std::error::Error>> {
///     event.enqueue(&mut connection.in_transaction().await?).await?;
///     Ok(())
/// }
/// ```
pub trait OutboxConnection: Send + Sized {
    /// The client's own error.
    type Error: std::error::Error + Send;

    #[doc(hidden)]
    fn __is_in_transaction(&mut self) -> impl Future<Output = Result<bool, Self::Error>> + Send;

    /// The transaction that this connection is in. It costs no round trip if the client began it.
    ///
    /// # Errors
    ///
    /// [`EnqueueError::NoTransaction`] if there is none.
    fn in_transaction(
        &mut self,
    ) -> impl Future<Output = Result<InTransaction<'_, Self>, EnqueueError<Self::Error>>> + Send
    {
        async move {
            match self.__is_in_transaction().await {
                Ok(true) => Ok(InTransaction(self)),
                Ok(false) => Err(EnqueueError::NoTransaction),
                Err(source) => Err(EnqueueError::Connection { source }),
            }
        }
    }
}

/// A connection that was found to be in a transaction.
#[derive(Debug)]
#[allow(dead_code, reason = "only the adapters read it, and each is behind a feature")]
pub struct InTransaction<'a, C>(&'a mut C);

/// The one place where events are written. Returns their ids.
pub(crate) async fn insert<C: Client>(
    mut client: C,
    insert: Result<Insert<'_>, Refusal>,
) -> Result<Vec<Uuid>, EnqueueError<C::Error>> {
    let insert = insert.map_err(Refusal::on_client)?;
    for (statement, table) in insert.statements().iter().zip(&insert.tables) {
        let failed = |source| EnqueueError::Database { table: (**table).clone(), source };
        client.__execute(statement).await.map_err(failed)?;
    }
    Ok(insert.ids)
}

pub(crate) async fn insert_one<C: Client>(
    client: C,
    one: Result<Insert<'static>, Refusal>,
) -> Result<Uuid, EnqueueError<C::Error>> {
    Ok(insert(client, one).await?[0])
}
