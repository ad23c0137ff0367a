//! The inbox suite.
