//! The headers of one event: the caller's, and those that we know.

use std::borrow::Cow;
use std::collections::HashMap;

use outbox_declaration::header_names;
use uuid::Uuid;

use super::Refusal;
use crate::event::const_text;
use crate::event::envelope::{HOLDS_NUL, time_now};
use crate::{Declaration, Delivery, EncodedEvent, Headers};

pub const TRACE_HEADERS: [&str; 2] = ["traceparent", "tracestate"];

const UNDECLARED: &str = "is not declared, and Debezium needs a column for it; add it to `headers` \
    under [database] in outbox.toml, and run `outbox-contracts migrate`";
const BAD_NAME: &str = "needs another name: use ASCII letters, digits, dots, dashes and \
    underscores, and no name that the delivery sets";
const NOT_FOR_HTTP: &str = "must be printable ASCII with no space at either end, since HTTP \
    would change or refuse anything else; percent-encode it";

const NOT_A_URI: &str = "must be a URI reference, such as \"/shop/orders\"";

/// What an OpenTelemetry propagator writes to.
pub type Carrier = HashMap<String, String>;

/// One value for each of the outbox's headers, in their order. `None` is stored as null.
pub type Values<'a> = Vec<Option<Cow<'a, str>>>;

/// The caller's trace context. A value that cannot be sent is left out, because tracing must
/// never fail a business transaction.
pub fn current_trace(inject: Option<fn(&mut Carrier)>) -> Carrier {
    let mut carrier = Carrier::new();
    if let Some(inject) = inject {
        inject(&mut carrier);
        carrier.retain(|name, value| !value.is_empty() && fault(name, value).is_none());
    }
    carrier
}

pub fn of<'a>(
    outbox: &Declaration,
    event: &EncodedEvent,
    id: Uuid,
    trace: &Carrier,
) -> Result<Values<'a>, Refusal> {
    let mut values = Vec::new();
    for (name, _) in outbox.columns.headers() {
        let lower_case = name.to_ascii_lowercase();
        let given = event.headers.get(name).or(traced(event, trace, &lower_case));
        let value = given.map(str::to_owned).or_else(|| known(outbox, event, id, &lower_case));
        if let Some(reason) = value.as_deref().and_then(|value| fault(name, value)) {
            return Err(refuse(event, name, reason));
        }
        values.push(value.map(Cow::Owned));
    }
    Ok(values)
}

/// The headers that have no column of their own.
pub fn extra(
    outbox: &Declaration,
    event: &EncodedEvent,
    trace: &Carrier,
) -> Result<Headers, Refusal> {
    let is_streamed = outbox.delivery == Some(Delivery::Debezium) || outbox.delete_after_insert;
    let of_trace = TRACE_HEADERS.iter().filter_map(|it| Some((*it, traced(event, trace, it)?)));
    let mut extra = Headers::new();
    for (name, value) in of_trace.chain(event.headers.iter()) {
        if outbox.columns.headers().any(|(declared, _)| declared.eq_ignore_ascii_case(name)) {
            continue;
        }
        let bad_name = header_names::check(name).err().map(|_| BAD_NAME);
        if let Some(reason) = is_streamed.then_some(UNDECLARED).or(bad_name).or(fault(name, value))
        {
            return Err(refuse(event, name, reason));
        }
        extra.insert(name, value);
    }
    Ok(extra)
}

/// One trace's `tracestate` must not travel with another's `traceparent`.
fn traced<'a>(event: &EncodedEvent, trace: &'a Carrier, name: &str) -> Option<&'a str> {
    trace.get(name).filter(|_| event.headers.get("traceparent").is_none()).map(String::as_str)
}

fn refuse(event: &EncodedEvent, name: &str, reason: &'static str) -> Refusal {
    Refusal::Header { event: event.info().name, name: name.to_owned(), reason }
}

/// The headers that describe the event itself.
fn known(outbox: &Declaration, event: &EncodedEvent, id: Uuid, name: &str) -> Option<String> {
    let is_structured = event.info().envelope.is_cloud_events();
    if name == "content-type" {
        let subtype = if is_structured { "cloudevents+json" } else { "json" };
        return Some(format!("application/{subtype}"));
    }
    // A reader that saw `ce_` headers would take the envelope for the event's data.
    let source = outbox.cloud_events_source.as_ref().filter(|_| !is_structured)?;
    Some(match name {
        "ce_specversion" => "1.0".to_owned(),
        "ce_id" => id.to_string(),
        "ce_source" => source.clone(),
        "ce_type" => event.event_type().to_owned(),
        "ce_subject" => event.key().to_owned(),
        "ce_time" => time_now(),
        _ => return None,
    })
}

/// Why `value` would not reach both Kafka and HTTP unchanged.
fn fault(name: &str, value: &str) -> Option<&'static str> {
    if name == "ce_source" {
        return (!const_text::is_uri_reference(value)).then_some(NOT_A_URI);
    }
    // The HTTP binding of CloudEvents percent-encodes its attributes.
    if name.starts_with("ce_") || name.starts_with("ce-") {
        return value.contains('\0').then_some(HOLDS_NUL);
    }
    let is_printable = value.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    (!is_printable || value.trim() != value).then_some(NOT_FOR_HTTP)
}
