//! The validate module.
