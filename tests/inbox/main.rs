//! The inbox, the dispatcher and the consumer loop, on real PostgreSQL and Kafka.

mod billing;
mod claims;
mod fixture;
mod kafka;
mod parking;
mod sequences;
mod stored_format;
