//! The check suite.
