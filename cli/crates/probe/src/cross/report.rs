//! A break that the real code showed, and its proof.

use outbox_compare::{Breaks, Side};
use outbox_diagnostics::{Rule, shortened};
use outbox_schema::{Path, Segment};
use serde::Serialize;
use serde_json::Value;

use super::messages::Message;
use crate::framing::Framing;
use crate::refusal::{Cause, Refusal};
use crate::view::{self, View};

#[derive(Clone, Debug)]
pub struct Break {
    pub rule: Rule,
    pub path: Path,
    pub message: String,
    pub breaks: Breaks,
    pub proof: Proof,
    /// The cause is at or below this. It is wider than `path` where serde does not say more.
    scope: Path,
    /// Where it showed in the body of the proof.
    pub(super) seen_at: Path,
    /// Whether a list came back whole, in another order.
    pub(super) is_reordering: bool,
}

/// A real message, and what the other side's real code did with it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Proof {
    pub written_by: Side,
    pub payload: Value,
    /// The reader's own error, or what became of the value.
    pub error: String,
}

impl Break {
    /// Whether a change at `path` can be this break's cause.
    pub fn may_come_from(&self, path: &Path) -> bool {
        self.is_at_or_below(path) || self.has_in_scope(path)
    }

    /// Whether `path` is inside the value that serde read, or refused, as a whole.
    pub fn has_in_scope(&self, path: &Path) -> bool {
        is_within(path, &self.scope)
    }

    /// The value at which it showed. `body_path` is the contract's.
    pub fn value(&self, body_path: &[String]) -> Option<&Value> {
        self.seen_at.get(outbox_store::envelope::value_at(&self.proof.payload, body_path))
    }

    pub fn is_at_or_below(&self, path: &Path) -> bool {
        is_within(&self.path, path)
    }

    pub(super) fn on_the_wire(self, framing: &Framing) -> Self {
        Self {
            message: framing.wire_text(&self.message, &self.path),
            path: framing.wire_path(&self.path),
            scope: framing.wire_path(&self.scope),
            proof: Proof { payload: framing.wire_payload(self.proof.payload), ..self.proof },
            ..self
        }
    }

    pub(super) fn of_refusal(
        writer: Side,
        schema: &Value,
        payload: &Value,
        refusal: &Refusal,
    ) -> Self {
        let shown = |path: &Path| view::pattern(&View::along(schema, payload, path), path);
        let seen_at = refusal.path_in(payload);
        let scope = shown(&seen_at);
        // Inside `flatten` or an enum serde names only the whole, so the scope stays that wide.
        let path = match refusal.cause() {
            Cause::MissingField(name) => scope.then(Segment::Property(name.to_owned())),
            _ => scope.clone(),
        };
        let error = refusal.reason.clone();
        let text = sentence(writer, "refuses", &path, &error);
        Self {
            scope,
            seen_at,
            ..Self::new(Rule::MessageRefused, writer, path, text, payload, error)
        }
    }

    pub(super) fn of_captured(schema: &Value, payload: &Value, refusal: &Refusal) -> Self {
        let found = Self::of_refusal(Side::Old, schema, payload, refusal);
        let (place, reason) = (place(&found.path), &refusal.reason);
        let message = format!("the code refuses {place}a captured payload: {reason}");
        Self { rule: Rule::CapturedPayloadRefused, message, ..found }
    }

    /// `views` are the writer's, along `path`.
    pub(super) fn of_change(
        writer: Side,
        views: &[View],
        message: &Message,
        path: &Path,
        back: &Value,
    ) -> Self {
        let error = match (path.get(&message.value), path.get(back)) {
            (Some(before), Some(after)) => format!("{before} becomes {after}"),
            (Some(before), None) => format!("{before} is lost"),
            (None, after) => format!("an absent value becomes {}", after.unwrap_or(&Value::Null)),
        };
        let (seen_at, path) = (path.clone(), view::pattern(views, path));
        let depth = views.iter().position(View::is_read_as_a_whole).unwrap_or(views.len());
        let scope = path.segments().iter().take(depth).cloned().collect();
        let text = sentence(writer, "misreads", &path, &error);
        Self {
            scope,
            seen_at,
            ..Self::new(Rule::ValueChanged, writer, path, text, &message.value, error)
        }
    }

    pub(super) fn in_order_alone(self) -> Self {
        Self { is_reordering: true, ..self }
    }

    pub(super) fn of_forgotten(views: &[View], message: &Message, path: &Path, name: &str) -> Self {
        let (path, error) =
            (view::pattern(views, path), format!("{name:?} becomes an unknown value"));
        let text = sentence(Side::Old, "misreads", &path, &error);
        Self::new(Rule::ValueChanged, Side::Old, path, text, &message.value, error)
    }

    pub(super) fn of_key(writer: Side, message: &Message, written: &str, read: &str) -> Self {
        let (old, new) = if writer == Side::Old { (written, read) } else { (read, written) };
        let error = format!("the key was {old:?}, now {new:?}");
        let text = format!("the same payload is sent under another key: {error}");
        let found =
            Self::new(Rule::KeyChanged, writer, Path::default(), text, &message.value, error);
        Self { breaks: Breaks::BOTH, ..found }
    }

    fn new(
        rule: Rule,
        written_by: Side,
        path: Path,
        message: String,
        payload: &Value,
        error: String,
    ) -> Self {
        let proof = Proof { written_by, payload: payload.clone(), error };
        let breaks = Breaks::readers_of(written_by);
        Self {
            rule,
            seen_at: Path::default(),
            is_reordering: false,
            scope: path.clone(),
            path,
            message,
            breaks,
            proof,
        }
    }
}

/// Such as "the new code refuses /at in an old message: invalid year".
fn sentence(writer: Side, verb: &str, path: &Path, error: &str) -> String {
    let (reader, message) = match writer {
        Side::Old => ("new", "an old message"),
        Side::New => ("released", "a new message"),
    };
    format!("the {reader} code {verb} {}{message}: {}", place(path), shortened(error, 300))
}

fn place(path: &Path) -> String {
    if path.is_root() { String::new() } else { format!("{path} in ") }
}

/// Compares the text, in which a list's `*` and a map's are the same.
fn is_within(inner: &Path, outer: &Path) -> bool {
    format!("{inner}/").starts_with(&format!("{outer}/"))
}
