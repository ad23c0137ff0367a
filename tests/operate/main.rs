//! The operate suite.
