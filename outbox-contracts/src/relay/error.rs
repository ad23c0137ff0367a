//! Why a relay ends, and why it starts over.

use std::io;

use super::SinkError;

/// Why a relay could not start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RelayError {
    /// A setting of the relay or of a sink is not valid.
    #[error("{0}")]
    Settings(String),
    /// The tables or the grants are not as the relay needs them.
    #[error("{0}")]
    NotSetUp(String),
    /// The database refused the relay, or could not be reached.
    #[error("cannot use the database: {0}")]
    Database(#[from] sqlx::Error),
    /// The sink can take no more.
    #[error("cannot deliver to the sink: {0}")]
    Sink(SinkError),
}

impl RelayError {
    /// A mistake in the set-up ends a relay only as it starts. Later, the same errors come from
    /// a restore or a failover that is under way.
    pub(super) fn ends_relay(&self, has_started: bool) -> bool {
        // Authorization, an unknown database, and missing objects or privileges.
        const MISTAKES: [&str; 3] = ["28", "3D", "42"];
        match self {
            Self::Settings(_) | Self::Sink(_) => true,
            _ if has_started => false,
            Self::Database(sqlx::Error::Database(error)) => error
                .code()
                .is_some_and(|code| MISTAKES.iter().any(|class| code.starts_with(class))),
            Self::NotSetUp(_)
            | Self::Database(sqlx::Error::Configuration(_) | sqlx::Error::Tls(_)) => true,
            // How rustls reports a certificate that it does not trust.
            Self::Database(sqlx::Error::Io(error)) => error.kind() == io::ErrorKind::InvalidData,
            Self::Database(_) => false,
        }
    }
}

/// Ends a session. Nothing that the session knew about the outbox outlives it.
#[derive(Debug)]
pub enum Interruption {
    LeaseLost,
    Error(RelayError),
}

impl<E: Into<RelayError>> From<E> for Interruption {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}
