//! One suite on every database client.

mod clients;
mod features;
mod suite;
