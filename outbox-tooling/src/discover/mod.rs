//! The discover module.
