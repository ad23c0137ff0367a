//! Judges the events in the code against the released contracts and the files on disk.
//!
//! `check` and `generate` share one [`Review`], so a check passes exactly on what `generate` wrote.

mod baseline;
mod diff;
mod fingerprint;
mod judge;
mod manifests;
mod outline;
mod plan;
mod review;
mod revision;
pub(crate) mod routing;
mod waive;

pub use self::diff::diff;
pub(crate) use self::fingerprint::{FINGERPRINT_DIGITS, digest};
pub use self::manifests::manifests;
pub use self::plan::Edit;
pub use self::review::{Options, Review};
