//! The ways in which a broker fails to store an event, each as the relay has to take it.

use std::error::Error;
use std::fmt::Display;
use std::time::Duration;

use outbox_tables::with_causes;

use crate::relay::SinkError;

/// The broker is out of reach, or refuses the login.
pub fn down(cause: &(dyn Error + 'static)) -> SinkError {
    SinkError::unavailable(with_causes(cause))
}

/// The event can never be stored as it is, as when it is too large.
pub fn invalid(topic: &str, cause: impl Display) -> SinkError {
    SinkError::rejected(format!("{topic}: {cause}"))
}

/// Its destination is missing or forbidden. That may hold for every event, so a try counts only
/// while others get through.
pub fn unroutable(topic: &str, cause: impl Display) -> SinkError {
    SinkError::unclear(format!("{topic}: {cause}"))
}

/// Its destination has no room now, which is no fault of the event's. No try counts.
pub fn full(topic: &str, cause: impl Display) -> SinkError {
    SinkError::busy(format!("{topic}: {cause}")).with_retry_after(Duration::from_secs(1))
}
