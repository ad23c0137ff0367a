//! SQL and its parameters, for any database client to run.

use std::borrow::Cow;
use std::sync::Arc;

use uuid::Uuid;

/// One SQL statement and the values of its `$1`, `$2`, ….
///
/// Run it inside the transaction that holds your own writes.
#[derive(Clone, Debug)]
pub struct Statement<'a> {
    pub(crate) sql: Arc<str>,
    parameters: Vec<Parameter<'a>>,
}

/// The value of one parameter of a [`Statement`].
///
/// The SQL casts every UUID, so a client that declares its parameters' types can send it as text.
/// This enum is exhaustive, because an adapter must handle every kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Parameter<'a> {
    /// A `text`, or null.
    Text(Option<Cow<'a, str>>),
    /// A `text[]`, whose items can be null.
    TextArray(Vec<Option<Cow<'a, str>>>),
    /// A `uuid`.
    Uuid(Uuid),
    /// A `uuid[]`.
    UuidArray(Vec<Uuid>),
}

impl<'a> Statement<'a> {
    /// The caller has quoted every name in `sql`.
    pub(crate) fn new(sql: impl Into<Arc<str>>, parameters: Vec<Parameter<'a>>) -> Self {
        Self { sql: sql.into(), parameters }
    }

    /// The SQL. It holds no value of an event, so it can be prepared once.
    #[must_use]
    pub fn sql(&self) -> &str {
        &self.sql
    }

    /// The parameters, from `$1` on.
    #[must_use]
    pub fn parameters(&self) -> &[Parameter<'a>] {
        &self.parameters
    }
}

impl<'a> Parameter<'a> {
    /// A `text` that is not null.
    pub(crate) fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Self::Text(Some(text.into()))
    }
}
