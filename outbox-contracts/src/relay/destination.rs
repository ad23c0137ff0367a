//! Where an outbox's events go. A delivered event is deleted, so it can go to one place only.

use std::fmt;

use super::RelayError;

/// Where a [`Sink`](super::Sink) delivers. Relays record it, so it must hold no secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Destination {
    pub(super) kind: String,
    pub(super) address: String,
}

impl Destination {
    /// `kind` is a word such as `kafka`, and `address` tells two of that kind apart.
    #[must_use]
    pub fn new(kind: &str, address: &str) -> Self {
        let storable = |text| outbox_tables::storable(text, 500);
        Self { kind: storable(kind), address: storable(address) }
    }

    pub(super) fn stdout() -> Self {
        Self::new("stdout", "")
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(format!("{} {}", self.kind, self.address).trim_end())
    }
}

/// A relay's destination, and what it does about an outbox that has another.
#[derive(Clone)]
pub struct Takeover {
    pub destination: Destination,
    pub may_stand_by: bool,
    pub may_change_kind: bool,
}

impl Takeover {
    /// Whether to take the outbox over now, from relays that deliver to `other` or did so last.
    pub fn is_due(&self, other: &Destination, is_live: bool) -> Result<bool, RelayError> {
        let own = &self.destination;
        let is_new_kind = own.kind != other.kind && *other != Destination::stdout();
        if !self.may_change_kind && (is_new_kind || is_live && !self.may_stand_by) {
            return Err(RelayError::settings(format!(
                "this outbox is delivered to {other}, and events that this relay sent to {own} \
                 would never arrive there; to move the outbox, pass --change-sink (in code, \
                 `change_sink(true)`)"
            )));
        }
        Ok(!is_live)
    }
}
