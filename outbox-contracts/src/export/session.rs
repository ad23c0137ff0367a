//! One event's side of the conversation with the command.
//!
//! Questions and answers are bodies: the event's own fields. The command adds the envelope, so no
//! answer holds an id or a time.

use std::cell::RefCell;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Value, json};

use super::variant_schema;
use crate::event::derived::Variants;
use crate::event::envelope::Variant;
use crate::{DecodeError, Envelope, EnvelopeFormat, EventInfo, EventKind, OutboxEvent};

/// Raised whenever a command that knows only the previous number would misread a line.
const PROTOCOL: u32 = 3;
/// Set by the command alone, so that no other run of the tests waits for stdin.
const SWITCH: &str = "OUTBOX_CONTRACTS_EXPORT";
/// Sets our lines apart from the test harness's.
const MARK: &str = "@outbox-contracts ";

thread_local! {
    /// The unknown names in the answer that is being written. `None` at any other time.
    static UNKNOWN: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

pub(super) fn note_unknown(name: &str) {
    UNKNOWN.with_borrow_mut(|names| names.as_mut().map(|names| names.push(name.to_owned())));
}

/// An event with its Rust type erased, so that each event adds little code to the test.
struct ErasedEvent<'a> {
    info: EventInfo,
    variant: Option<&'a Variant>,
    describe: fn(&mut SchemaGenerator) -> Schema,
    rewrite: fn(&Envelope<'_>, &EventInfo, Option<&Variant>) -> Result<Rewritten, DecodeError>,
}

struct Rewritten {
    json: serde_json::Result<String>,
    computed_key: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Answer {
    Rejected {
        path: String,
        reason: String,
    },
    Unwritable {
        reason: String,
    },
    /// The body is text, which keeps repeated names and large numbers as they were written.
    Written {
        body: String,
        key: Option<String>,
        unknown: Vec<String>,
    },
}

/// Serves a struct.
pub fn serve<E: OutboxEvent>(ident: &str, module: &str, file: &str, line: u32) {
    let event = ErasedEvent {
        info: E::INFO,
        variant: None,
        describe: SchemaGenerator::subschema_for::<E>,
        rewrite: |envelope, info, _| {
            let event: E = envelope.read_struct(info)?;
            let (json, computed_key) = (serde_json::to_string(&event), event.__computed_key());
            Ok(Rewritten { json, computed_key })
        },
    };
    event.converse(ident, module, file, line);
}

/// Serves each variant of an enum. A wrapped event struct has a test of its own.
pub fn serve_variants<E: Variants>(ident: &str, module: &str, file: &str, line: u32) {
    for (info, variant) in E::EVENTS.iter().zip(E::VARIANTS).filter(|(_, it)| it.is_some()) {
        let event = ErasedEvent {
            info: *info,
            variant: variant.as_ref(),
            describe: E::json_schema,
            rewrite: |envelope, info, variant| {
                let event: E = match variant {
                    Some(variant) => envelope.read_variant(info, variant)?,
                    None => envelope.read_struct(info)?,
                };
                let encoded = info.has_computed_key().then(|| event.to_encoded().ok());
                let computed_key = encoded.flatten().map(|encoded| encoded.key().to_owned());
                Ok(Rewritten { json: serde_json::to_string(&event), computed_key })
            },
        };
        event.converse(ident, module, file, line);
    }
}

impl ErasedEvent<'_> {
    fn converse(&self, ident: &str, module: &str, file: &str, line: u32) {
        if std::env::var_os(SWITCH).is_none() {
            return;
        }
        let info = &self.info;
        let variant = self.variant.map(|variant| variant.written);
        say(&json!({
            "protocol": PROTOCOL,
            "origin": {"ident": ident, "module": module, "file": file, "line": line, "variant": variant},
            "name": info.name,
            "aggregate": info.aggregate,
            "topic": crate::Topics::default().name(info.aggregate),
            "version": info.version,
            "key": info.key_field,
            "kind": match info.kind {
                EventKind::Delta => "delta",
                EventKind::Snapshot => "snapshot",
            },
            "sequence": info.sequence_field,
            "deprecated": info.deprecated,
            "envelope": info.envelope.description(info.aggregate),
            "written": self.schema(SchemaSettings::draft2020_12().for_serialize()),
            "read": self.schema(SchemaSettings::draft2020_12().for_deserialize()),
        }));
        let lines = io::stdin().lines().map_while(Result::ok);
        for question in lines.take_while(|line| !line.is_empty()) {
            let answer = catch_unwind(AssertUnwindSafe(|| self.answer(&question)));
            say(&answer.unwrap_or_else(|_| rejection(".", "the event's own code panicked")));
        }
    }

    /// The event stays among the definitions, so that a nested copy of it needs no envelope.
    /// The root is null if schemars leaves the variant out.
    fn schema(&self, settings: SchemaSettings) -> Value {
        let mut generator = settings.into_generator();
        let mut root = (self.describe)(&mut generator).to_value();
        if let Some(variant) = self.variant {
            root = variant_schema::of(&root, variant).unwrap_or_default();
        }
        json!({"root": root, "definitions": generator.take_definitions(false)})
    }

    fn answer(&self, question: &str) -> Answer {
        let info = EventInfo { envelope: EnvelopeFormat::BARE, ..self.info };
        UNKNOWN.set(Some(Vec::new()));
        let read = Envelope::expecting(question.as_bytes(), &[info]);
        let rewritten = read.and_then(|body| (self.rewrite)(&body, &info, self.variant));
        let Rewritten { json, computed_key } = match rewritten {
            Ok(rewritten) => rewritten,
            Err(error) => return refusal(&error),
        };
        let body = match self.variant {
            Some(variant) => json.and_then(|json| variant.remove_tag(&json)),
            None => json,
        };
        let body = match body {
            Ok(body) => body,
            Err(error) => return Answer::Unwritable { reason: error.to_string() },
        };
        let key_in_body = || Envelope::expecting(body.as_bytes(), &[info]).ok()?.key(&info);
        // A key that `encode` would refuse is no key.
        let passed = info.has_passed_key().then(|| info.key_field.to_owned());
        let key = passed.or(computed_key).or_else(key_in_body).filter(|key| !key.is_empty());
        Answer::Written { body, key, unknown: UNKNOWN.take().unwrap_or_default() }
    }
}

fn refusal(error: &DecodeError) -> Answer {
    match error {
        DecodeError::Fields { path, reason, .. } => rejection(path, reason),
        other => rejection(".", &other.to_string()),
    }
}

fn rejection(path: &str, reason: &str) -> Answer {
    Answer::Rejected { path: path.to_owned(), reason: reason.to_owned() }
}

/// Writes past the harness's capture. If the command has gone, there is nobody to tell.
fn say(message: &impl Serialize) {
    if let Ok(message) = serde_json::to_string(message) {
        let _ = io::stdout().write_all(format!("\n{MARK}{message}\n").as_bytes());
    }
}
