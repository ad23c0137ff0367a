//! Delivery on a live database: setting it up, running it, watching it and repairing it.
//!
//! Internal to the `outbox-contracts` command. Its API can change in any release.

pub mod cleanup;
pub mod database;
pub mod debezium;
pub mod deployment;
pub mod doctor;
pub mod inbox;
pub mod monitor;
mod properties;
pub mod registry;
pub mod relay;
pub mod replay;
pub mod setup;
mod shape;
mod signals;
pub mod status;
mod text;
