//! Typed, versioned events for the transactional outbox on PostgreSQL.
//!
//! One struct defines an event. Its envelope, its insert and its published JSON Schema all come
//! from that struct, and the `outbox-contracts` command fails CI when a change would break a
//! consumer.
//!
//! ```
//! use outbox_contracts::OutboxEvent;
//! use schemars::JsonSchema;
//! use serde::{Deserialize, Serialize};
//!
//! #[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
//! #[serde(rename_all = "camelCase")]
//! #[outbox(aggregate = "order", version = 1)]
//! struct OrderPlaced {
//!     #[outbox(key)]
//!     order_id: String,
//!     total_cents: i64,
//! }
//!
//! # #[cfg(feature = "postgres")]
//! async fn place(pool: &sqlx::PgPool, event: OrderPlaced) -> Result<(), Box<dyn std::error::Error>> {
//!     let mut tx = pool.begin().await?;
//!     // The business write goes here: both are committed, or neither.
//!     event.enqueue(&mut tx).await?;
//!     Ok(tx.commit().await?)
//! }
//!
//! let event = OrderPlaced { order_id: "A-17".into(), total_cents: 4200 };
//! assert_eq!(
//!     event.encode()?.payload(),
//!     r#"{"type":"OrderPlaced","version":1,"orderId":"A-17","totalCents":4200}"#,
//! );
//! # Ok::<(), outbox_contracts::EncodeError>(())
//! ```
//!
//! # Features
//!
#![doc = include_str!("../features.md")]
#![warn(missing_docs)]

#[cfg(feature = "postgres")]
mod backoff;
#[cfg(feature = "postgres")]
mod causes;
pub mod clients;
mod const_text;
mod copies;
mod derived;
#[cfg(feature = "postgres")]
pub mod effect;
mod enqueue;
mod envelope;
mod event;
#[doc(hidden)]
pub mod export;
mod headers;
pub mod inbox;
#[doc(hidden)]
pub mod internal;
#[cfg(feature = "kafka")]
mod kafka_login;
mod open_enum;
mod open_union;
#[cfg(feature = "relay")]
pub mod relay;
mod statement;
mod storable;
mod tables;
#[cfg(feature = "postgres")]
pub mod testing;
mod topics;
mod upcast;
#[cfg(feature = "webhook")]
mod webhook_signature;

pub use enqueue::{Batch, EnqueueError, Insert, Outbox, Outgoing};
pub use envelope::{DecodeError, EncodeError, EncodedEvent, Envelope, EnvelopeFormat};
pub use event::{AnyEvent, EventEnum, EventInfo, EventKind, OutboxEvent};
pub use headers::Headers;
pub use open_enum::OpenEnum;
pub use open_union::{OpenUnion, UnknownVariant};
pub use outbox_derive::OutboxEvent;
pub use statement::{Parameter, Statement};
pub use tables::outbox::setup_sql;
pub use tables::{
    Column, Columns, ColumnsBuilder, InvalidColumns, InvalidName, PayloadType, Table,
};
pub use topics::{InvalidTopic, Topics};
pub use upcast::Upcaster;

/// For generated code alone. It can change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::derived::*;
    pub use crate::envelope::{Tagging, Variant};
}
