//! What the crates of the `outbox-contracts` command share with the library.
//!
//! They pin its exact version, so this is no part of the stable API and can change in any release.

#[cfg(feature = "postgres")]
pub use crate::causes::with_causes;
pub use crate::enqueue::DEFAULT_MAX_PAYLOAD_BYTES;
#[cfg(feature = "postgres")]
pub use crate::inbox::repair::{AuditNote, discard_parked, request_retries};
#[cfg(feature = "relay")]
pub use crate::relay::store::operator;
pub use crate::tables::*;
pub use crate::topics::TOPIC_PREFIX;
