//! The relay suite.
