//! What earlier releases promised, and every later one must keep.
//!
//! A line goes only with an upgrade step in `CHANGELOG.md`. A release adds to it: see `frozen.rs`.

mod flags;
mod frozen;
mod later_signatures;
mod programs;
mod reports;
mod signatures;
mod stored;
mod waivers;
