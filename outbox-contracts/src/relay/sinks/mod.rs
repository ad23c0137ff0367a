//! The sinks that come with the relay.

#[cfg(any(feature = "nats", feature = "rabbitmq", feature = "redis", feature = "sqs"))]
#[cfg_attr(
    not(all(feature = "nats", feature = "rabbitmq", feature = "redis", feature = "sqs")),
    allow(dead_code, reason = "no one broker needs all that they share")
)]
pub mod broker;
pub mod dispatchers;
#[cfg(feature = "http")]
pub mod http;
#[cfg(feature = "kafka")]
pub mod kafka;
pub mod lines;
pub mod named;
#[cfg(feature = "nats")]
mod nats;
#[cfg(feature = "rabbitmq")]
mod rabbitmq;
#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "sqs")]
mod sqs;
mod stdout;
#[cfg(any(feature = "http", feature = "nats", feature = "redis"))]
pub mod tls;
