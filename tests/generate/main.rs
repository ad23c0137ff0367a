//! The generate suite.
