//! The rules on what a contract promises besides its payload.

use outbox_compare::Rule;

use crate::contract::Meta;

/// A promise that the new revision no longer keeps.
pub struct Broken {
    pub rule: Rule,
    /// The old and the new value, for the fingerprint.
    pub change: String,
    pub message: String,
}

/// None of these depends on the mode: each upsets a consumer whichever way it reads.
pub fn broken(old: &Meta, new: &Meta) -> Vec<Broken> {
    let mut broken = Vec::new();
    let mut compare = |rule, subject: &str, old: &str, new: &str, effect: &str| {
        if old != new {
            let message = format!("the {subject} was {old}, now {new}, so {effect}");
            broken.push(Broken { rule, change: format!("{old} -> {new}"), message });
        }
    };
    let moved = format!("consumers of {} no longer get it", old.topic);
    compare(Rule::AggregateChanged, "aggregate", &old.aggregate, &new.aggregate, &moved);
    if old.aggregate == new.aggregate {
        compare(Rule::TopicChanged, "topic", &old.topic, &new.topic, &moved);
    }
    let (old_envelope, new_envelope) = (old.envelope.to_string(), new.envelope.to_string());
    let unknown = "consumers cannot tell which event a message is";
    compare(Rule::EnvelopeChanged, "envelope", &old_envelope, &new_envelope, unknown);
    let reordered = "old and new messages fall in different partitions and lose their order";
    compare(Rule::KeyChanged, "key", &old.key, &new.key, reordered);
    let (old_kind, new_kind) = (old.kind.to_string(), new.kind.to_string());
    compare(Rule::KindChanged, "kind", &old_kind, &new_kind, "consumers skip the wrong messages");
    if let Some(sequence) = &old.sequence {
        let now = new.sequence.as_deref().unwrap_or("not marked");
        let effect = "consumers cannot tell stale or missing messages";
        compare(Rule::SequenceChanged, "sequence", sequence, now, effect);
    }
    broken
}
