//! Moving from one version of an event to the next, with each change taking effect exactly once.

mod copies;
mod events;
mod model;
mod upcasting;
