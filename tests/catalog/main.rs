//! The catalog suite.
