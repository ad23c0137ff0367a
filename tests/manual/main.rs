//! The manual suite.
