//! The test through which `outbox-contracts generate` reads an event out of the user's crate.
//!
//! Each event's test prints its raw schemas, then answers questions: for each body on stdin,
//! up to a blank line, it prints what the real `Deserialize` and `Serialize` make of it. All
//! judgement is left to the command, which users can upgrade without recompiling. An enum's test
//! does the same for each variant in turn.

/// Emitted by the derive beside each event, with the lints to allow, the event's type, a name
/// for its test and the function that serves it.
#[cfg(not(feature = "export"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __export_event {
    ($(#[$allow:meta])* $event:ident, $test:ident, $serve:ident) => {};
}

/// Emitted by the derive beside each event, with the lints to allow, the event's type, a name
/// for its test and the function that serves it.
#[cfg(feature = "export")]
#[doc(hidden)]
#[macro_export]
macro_rules! __export_event {
    ($(#[$allow:meta])* $event:ident, $test:ident, $serve:ident) => {
        #[cfg(test)]
        $(#[$allow])*
        fn $test() {
            $crate::export::$serve::<$event>(
                ::core::stringify!($event),
                ::core::module_path!(),
                ::core::file!(),
                ::core::line!(),
            );
        }

        // Tests inside a function never run, and only a module can allow the lint that says so.
        // There the glob finds no function, so the empty one stands in and the crate still builds.
        #[cfg(test)]
        #[allow(unnameable_test_items)]
        mod $test {
            fn $test() {}

            #[::core::prelude::v1::test]
            fn export() {
                use super::*;
                $test();
            }
        }
    };
}

#[cfg(feature = "export")]
mod session;
#[cfg(feature = "export")]
mod variant_schema;

#[cfg(feature = "export")]
pub use session::{serve, serve_variants};

/// Tells the command that an open enum or union wrote `name` as an unknown variant. The payload
/// looks the same either way.
pub(crate) fn note_unknown(_name: &str) {
    #[cfg(feature = "export")]
    session::note_unknown(_name);
}
