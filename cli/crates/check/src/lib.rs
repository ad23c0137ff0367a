//! Judges the events in the code against the released contracts and the files on disk.
//!
//! `check` and `generate` share one [`Review`], so a check passes exactly on what `generate` wrote.

mod advice;
mod baseline;
mod changed_events;
mod collect;
mod declared;
mod diff;
mod digests;
mod examples;
mod fingerprint;
mod history;
pub mod init;
mod judge;
mod manifests;
mod merge;
mod plan;
mod policy;
mod proofs;
mod released_code;
mod released_contracts;
mod removed;
pub mod report;
mod review;
mod revision;
mod shared_types;
mod waive;
mod waivers;

pub use self::diff::diff;
pub use self::history::history;
pub use self::manifests::manifests;
pub use self::plan::Edit;
pub use self::released_contracts::released_contracts;
pub use self::review::{CrossRead, Options, Review};
pub use self::waive::waive;
