//! Contracts as files: finding events, checking them against a baseline, and publishing them.
//!
//! Internal to the `outbox-contracts` command. Its API can change in any release.

pub mod catalog;
pub mod check;
pub mod consumers;
pub mod contract;
pub mod discover;
pub mod files;
pub mod init;
pub mod report;
pub mod settings;
pub mod store;
pub mod toml_file;
pub mod validate;
