//! The test through which `outbox-contracts generate` reads an event out of the user's crate.
//!
//! Each event's test prints its raw schemas, then answers questions: for each payload on stdin,
//! up to a blank line, it prints what the real `Deserialize` and `Serialize` make of it. All
//! judgement is left to the command, which users can upgrade without recompiling.

/// Emitted by the derive beside each event, with the lints to allow, the event's type and a name
/// for its test.
#[cfg(not(feature = "export"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __export_event {
    ($(#[$allow:meta])* $event:ident, $test:ident) => {};
}

/// Emitted by the derive beside each event, with the lints to allow, the event's type and a name
/// for its test.
#[cfg(feature = "export")]
#[doc(hidden)]
#[macro_export]
macro_rules! __export_event {
    ($(#[$allow:meta])* $event:ident, $test:ident) => {
        #[cfg(test)]
        $(#[$allow])*
        fn $test() {
            $crate::export::serve::<$event>(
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
pub use session::serve;

#[cfg(feature = "export")]
mod session {
    use std::io::{self, Write};
    use std::panic::catch_unwind;

    use schemars::generate::SchemaSettings;
    use schemars::{Schema, SchemaGenerator};
    use serde_json::{Value, json};

    use crate::{DecodeError, EventInfo, EventKind, OutboxEvent};

    /// Raised whenever a command that knows only the previous number would misread a line.
    const PROTOCOL: u32 = 1;
    /// Set by the command alone, so that no other run of the tests waits for stdin.
    const SWITCH: &str = "OUTBOX_CONTRACTS_EXPORT";
    /// Sets our lines apart from the test harness's.
    const MARK: &str = "@outbox-contracts ";

    type Describe = fn(&mut SchemaGenerator) -> Schema;
    type Rewrite = fn(&str) -> Result<serde_json::Result<String>, DecodeError>;

    pub fn serve<E: OutboxEvent>(ident: &str, module: &str, file: &str, line: u32) {
        converse(
            json!({"ident": ident, "module": module, "file": file, "line": line}),
            E::INFO,
            SchemaGenerator::subschema_for::<E>,
            |payload| E::decode(payload).map(|event| serde_json::to_string(&event)),
        );
    }

    fn converse(origin: Value, info: EventInfo, describe: Describe, rewrite: Rewrite) {
        if std::env::var_os(SWITCH).is_none() {
            return;
        }
        say(&json!({
            "protocol": PROTOCOL,
            "origin": origin,
            "name": info.name,
            "aggregate": info.aggregate,
            "topic": info.topic(),
            "version": info.version,
            "key": info.key_field,
            "kind": match info.kind {
                EventKind::Delta => "delta",
                EventKind::Snapshot => "snapshot",
            },
            "sequence": info.sequence_field,
            "deprecated": info.deprecated,
            "written": schema(SchemaSettings::draft2020_12().for_serialize(), describe),
            "read": schema(SchemaSettings::draft2020_12().for_deserialize(), describe),
        }));
        let lines = io::stdin().lines().map_while(Result::ok);
        for payload in lines.take_while(|line| !line.is_empty()) {
            let answer = catch_unwind(|| answer(info, rewrite, &payload));
            say(&answer.unwrap_or_else(|_| rejection(".", "the event's own code panicked")));
        }
    }

    /// The event stays among the definitions, so that a nested copy of it needs no envelope.
    fn schema(settings: SchemaSettings, describe: Describe) -> Value {
        let mut generator = settings.into_generator();
        let root = describe(&mut generator);
        json!({"root": root, "definitions": generator.take_definitions(false)})
    }

    fn answer(info: EventInfo, rewrite: Rewrite, payload: &str) -> Value {
        let body = match rewrite(payload) {
            Ok(Ok(body)) => body,
            Ok(Err(error)) => return json!({"unwritable": {"reason": error.to_string()}}),
            Err(error) => return refusal(&error),
        };
        // Spliced as text, which keeps repeated names and large numbers as they were written.
        let fields = body.strip_prefix('{').unwrap_or(&body);
        let comma = if fields == "}" { "" } else { "," };
        let (name, version) = (Value::from(info.name), info.version);
        let payload = format!(r#"{{"type":{name},"version":{version}{comma}{fields}"#);
        let reread = rewrite(&payload).err().map(|error| refusal(&error));
        json!({"written": {"payload": payload, "reread": reread}})
    }

    fn refusal(error: &DecodeError) -> Value {
        match error {
            DecodeError::Fields { path, reason, .. } => rejection(path, reason),
            other => rejection(".", &other.to_string()),
        }
    }

    fn rejection(path: &str, reason: &str) -> Value {
        json!({"rejected": {"path": path, "reason": reason}})
    }

    /// Writes past the harness's capture. If the command has gone, there is nobody to tell.
    fn say(message: &Value) {
        let _ = io::stdout().write_all(format!("\n{MARK}{message}\n").as_bytes());
    }
}
