//! `generate`, `check` and `diff`, run as users run them: on real crates in real repositories.

mod baseline;
mod consumers;
mod diff;
mod files;
mod formats;
#[cfg(target_os = "linux")]
mod hardening;
mod lifecycle;
mod manual;
mod shop;
mod waivers;
