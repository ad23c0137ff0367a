//! The payload: an event's own fields (its body), and the envelope that says which event it is.
//!
//! `layout` describes any envelope, and `format` names the common ones.

mod decode;
mod encode;
mod fields;
mod finite;
mod format;
mod jsonb;
mod layout;
mod tagging;

pub(crate) use self::jsonb::HOLDS_NUL;
pub use decode::{DecodeError, Envelope};
pub use encode::{EncodeError, EncodedEvent};
pub use format::EnvelopeFormat;
pub use layout::Part;
pub(crate) use layout::time_now;
pub use tagging::{Tagging, Variant};
