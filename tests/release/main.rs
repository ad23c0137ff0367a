//! What earlier releases promised, and every later one must keep.
//!
//! Nothing here is edited to make a test pass. A release only adds to it: see `frozen.rs`.

mod flags;
mod frozen;
mod programs;
mod reports;
mod signatures;
mod waivers;
