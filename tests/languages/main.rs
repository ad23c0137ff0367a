//! The languages suite.
