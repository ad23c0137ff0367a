//! A small shop that publishes its orders and payments through the outbox.

pub mod checkout;
pub mod events;
