//! The test through which `outbox-contracts generate` reads an event out of the user's crate.

/// Emitted by the derive beside each event, with the event's type and a name for its test.
#[doc(hidden)]
#[macro_export]
macro_rules! __export_event {
    ($event:ident, $test:ident) => {};
}
