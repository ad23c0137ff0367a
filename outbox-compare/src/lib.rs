//! Compares JSON Schemas.
