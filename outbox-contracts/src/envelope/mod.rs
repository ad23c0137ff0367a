//! The flat payload: `{"type": "OrderPlaced", "version": 1, ...the event's fields}`.

mod decode;
mod encode;
mod fields;
mod finite;
mod jsonb;

pub use decode::{DecodeError, Envelope};
pub use encode::{EncodeError, EncodedEvent};

const TYPE: &str = "type";
const VERSION: &str = "version";
