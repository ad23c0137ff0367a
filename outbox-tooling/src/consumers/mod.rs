//! The consumers module.
