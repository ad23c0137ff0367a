//! A setting of a broker that puts acknowledged events at risk.

use std::fmt;
use std::time::Duration;

/// A setting of a sink's broker that can lose an event after it was acknowledged, or its order.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hazard {
    /// How grave it is.
    pub risk: Risk,
    /// What is so.
    pub cause: String,
    /// What to do.
    pub help: String,
}

/// How grave a [`Hazard`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Risk {
    /// An acknowledgement means nothing, so a relay does not start.
    Refused,
    /// Events are lost in some circumstances, or cannot be delivered.
    Warning,
    /// Worth knowing, or accepted by the settings.
    Note,
}

impl Hazard {
    /// With a shorter retention, a consumer that is down overnight loses events.
    #[doc(hidden)]
    pub const SHORTEST_RETENTION: Duration = Duration::from_secs(24 * 60 * 60);

    /// `cause` says what is so, and `help` what to do. Neither may hold a secret.
    pub fn new(risk: Risk, cause: impl Into<String>, help: impl Into<String>) -> Self {
        Self { risk, cause: cause.into(), help: help.into() }
    }

    /// Lowers each to a note, for a sink with `accept-loss = true`.
    #[doc(hidden)]
    #[must_use]
    pub fn accepted_if(accepts_loss: bool, hazards: Vec<Self>) -> Vec<Self> {
        let accept = |it: Self| if accepts_loss { Self { risk: Risk::Note, ..it } } else { it };
        hazards.into_iter().map(accept).collect()
    }

    /// The hazards of `subject`, from rows of whether one holds, its risk, its cause and its help.
    #[doc(hidden)]
    pub fn among<'a>(
        subject: &str,
        known: impl IntoIterator<Item = (bool, Risk, &'a str, &'a str)>,
    ) -> Vec<Self> {
        let holding = known.into_iter().filter(|(holds, ..)| *holds);
        holding
            .map(|(_, risk, cause, help)| Self::new(risk, format!("{subject} {cause}"), help))
            .collect()
    }
}

impl fmt::Display for Hazard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}; {}", self.cause, self.help)?;
        if self.risk == Risk::Refused {
            formatter.write_str(", or set `accept-loss = true` beside the sink's url")?;
        }
        Ok(())
    }
}
