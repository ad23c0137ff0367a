//! What users write: a function from a transaction and an event to a result.

use std::any::Any;
use std::error::Error;
use std::fmt;
use std::ops::Deref;

use futures_util::future::BoxFuture;
use uuid::Uuid;

use crate::{AnyEvent, DecodeError, Envelope, Headers};

pub type BoxError = Box<dyn Error + Send + Sync>;

/// An event with its id and headers. It dereferences to the event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Received<E> {
    id: Uuid,
    headers: Headers,
    /// Keys and JSON texts.
    metadata: Vec<(&'static str, String)>,
    event: E,
}

impl<E> Received<E> {
    /// Pairs `event` with `id`, to call a handler from a test.
    pub fn new(id: Uuid, event: E) -> Self {
        Self { id, headers: Headers::new(), metadata: Vec::new(), event }
    }

    /// Sets the headers, to call a handler from a test.
    #[must_use]
    pub fn with_headers(mut self, headers: Headers) -> Self {
        self.headers = headers;
        self
    }

    /// The headers that the message arrived with.
    pub fn headers(&self) -> &Headers {
        &self.headers
    }

    /// Sets a member of the envelope's metadata, to call a handler from a test.
    #[must_use]
    pub fn with_metadata(mut self, key: &'static str, value: &serde_json::Value) -> Self {
        self.metadata.insert(0, (key, value.to_string()));
        self
    }

    /// The envelope's [`Part::Metadata`](crate::Part::Metadata) that has this `key`, if it is there
    /// and is a `T`.
    pub fn metadata<T: serde::de::DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(&self.metadata.iter().find(|it| it.0 == key)?.1).ok()
    }

    /// The event's id. It is the same on every delivery, so it can be an idempotency key. For a
    /// change that was sent in several versions, it is always the id of the newest.
    pub fn event_id(&self) -> Uuid {
        self.id
    }

    /// The event itself.
    pub fn into_event(self) -> E {
        self.event
    }
}

impl<E> Deref for Received<E> {
    type Target = E;

    fn deref(&self) -> &E {
        &self.event
    }
}

/// A handler's failure. `?` makes one from any error; the message is then tried again.
#[derive(Debug)]
pub struct HandlerError {
    pub(super) source: BoxError,
    pub(super) rejected: bool,
}

impl HandlerError {
    /// A failure that trying again would not mend. The handler's writes are rolled back and the
    /// message is parked.
    pub fn reject(why: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self { source: why.into(), rejected: true }
    }

    /// Whether it was made by [`reject`](Self::reject).
    #[must_use]
    pub fn is_rejection(&self) -> bool {
        self.rejected
    }

    /// The error that it was made from. `downcast_ref` gives that error's own type.
    #[must_use]
    pub fn cause(&self) -> &(dyn Error + Send + Sync + 'static) {
        &*self.source
    }
}

impl fmt::Display for HandlerError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.fmt(formatter)
    }
}

impl<E: Into<Box<dyn Error + Send + Sync>>> From<E> for HandlerError {
    fn from(error: E) -> Self {
        Self { source: error.into(), rejected: false }
    }
}

#[cfg(feature = "postgres")]
type DefaultTransaction<'a> = &'a mut sqlx::PgTransaction<'static>;
#[cfg(not(feature = "postgres"))]
type DefaultTransaction<'a> = &'a ();

/// Says that a handler's future is `Send`, which `AsyncFnOnce` cannot. It is implemented for
/// every such `async fn` and async closure. `Tx` is the client's transaction, as it is lent.
pub trait Handler<'a, E, Tx = DefaultTransaction<'a>>: sealed::Call<'a, E, Tx> {}

impl<'a, E, Tx, H: sealed::Call<'a, E, Tx>> Handler<'a, E, Tx> for H {}

pub type Running<'a> = BoxFuture<'a, Result<(), HandlerError>>;

mod sealed {
    use super::{HandlerError, Received, Running};

    pub trait Call<'a, E, Tx> {
        fn start(self, tx: Tx, event: Received<E>) -> Running<'a>;
    }

    impl<'a, E, Tx, H, F> Call<'a, E, Tx> for H
    where
        H: FnOnce(Tx, Received<E>) -> F,
        F: Future<Output = Result<(), HandlerError>> + Send + 'a,
    {
        fn start(self, tx: Tx, event: Received<E>) -> Running<'a> {
            Box::pin(self(tx, event))
        }
    }
}

/// A handler with its event's type erased. It decodes the event, and gives the client's job.
pub type Prepare<Job> =
    Box<dyn Fn(Uuid, &Headers, &Envelope<'_>) -> Result<Job, DecodeError> + Send + Sync>;

impl<E: AnyEvent> Received<E> {
    pub(super) fn decode(
        id: Uuid,
        headers: &Headers,
        envelope: &Envelope<'_>,
    ) -> Result<Self, DecodeError> {
        let event = E::from_envelope(envelope)?;
        Ok(Self { id, headers: headers.clone(), metadata: envelope.all_metadata(), event })
    }
}

pub fn panic_text(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    format!("it panicked: {}", text.or(panic.downcast_ref().copied()).unwrap_or("no message"))
}
