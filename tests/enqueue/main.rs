//! The enqueue suite.
