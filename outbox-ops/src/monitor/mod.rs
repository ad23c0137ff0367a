//! The monitor module.
