//! What every command reports: a [`Diagnostic`], filed under a [`Rule`].
//!
//! Internal to the `outbox-contracts` command. Its API can change in any release.
//!
//! To add a rule, add an entry to its area's file in `src/rules`. `explain` and `docs/rules.md`
//! are both rendered from those files.

mod diagnostic;
mod rules;
mod text;

pub use diagnostic::{Diagnostic, Location, Severity};
pub use rules::{Area, Level, Rule};
pub use text::{abridged, closest, printable, shortened};
