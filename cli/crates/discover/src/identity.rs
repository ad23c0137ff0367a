//! What makes an event unfit to publish, alone or beside another.

use std::collections::BTreeMap;

use outbox_compare::{Path, Segment};
use outbox_diagnostics::{Diagnostic, Rule};
use outbox_probe::{Draft, Export};
use outbox_schema::tree;
use outbox_store::contract::{COMPUTED_KEY, PASSED_KEY};
use outbox_store::envelope::Envelope;
use serde_json::Value;

use crate::event::Event;

/// The derive cannot see through newtypes, aliases and `flatten`. The schema can.
pub fn faults(export: &Export, draft: &Draft) -> Vec<Diagnostic> {
    if export.written.root.is_null() {
        let help = "remove the `#[schemars(skip)]`, or whatever else hides it";
        return vec![Diagnostic::error(
            Rule::InvalidSchema,
            "its variant is not in the enum's schema",
            help,
        )];
    }
    let schema = &draft.schema;
    let clash = |name: &String| {
        of_property(
            Rule::EnvelopeClash,
            &[name],
            "belongs to the envelope, but a flattened value writes it too",
            "give that field or tag another name with `rename` or `tag`, or do not flatten it",
        )
    };
    let key = Some(&*export.key).filter(|key| ![COMPUTED_KEY, PASSED_KEY].contains(key));
    let key =
        key.and_then(|name| misfit(schema, Rule::InvalidKey, "key", name, &["integer", "string"]));
    let sequence = export.sequence.as_deref();
    let sequence = sequence
        .and_then(|name| misfit(schema, Rule::InvalidSequence, "sequence", name, &["integer"]));
    let faults = draft.clashes.iter().map(clash).chain(key).chain(sequence);
    let unread = export.read.root.is_null().then(|| {
        let help =
            "remove `skip_deserializing`, or use `#[serde(skip)]` if the variant is never sent";
        Diagnostic::error(
            Rule::UnreadablePayload,
            "it can be sent, and its enum never reads it",
            help,
        )
    });
    faults.chain(unread).map(|fault| draft.framing.wire_fault(fault)).collect()
}

fn misfit(
    schema: &Value,
    rule: Rule,
    role: &str,
    name: &str,
    allowed: &[&str],
) -> Option<Diagnostic> {
    let wanted = allowed.join(" or ");
    let names = Envelope::names_in_body(schema, name);
    let (mut field, mut is_required) = (Some(schema), true);
    for name in &names {
        let parts = field.map(|object| tree::alongside(schema, object)).unwrap_or_default();
        // An `Option` around the field makes it optional too.
        is_required &= field.is_some_and(|object| !tree::types(schema, object).contains(&"null"))
            && parts.iter().any(|part| tree::strings(part, "required").contains(name));
        field = parts.into_iter().find_map(|part| part["properties"].get(name));
    }
    let types = field.map(|field| tree::types(schema, field)).unwrap_or_default();
    let (predicate, help) = if field.is_none() {
        (
            "is not in the schema".to_owned(),
            "remove what hides or renames it for schemars".to_owned(),
        )
    } else if types.is_empty() || types.iter().any(|each| !allowed.contains(each)) {
        let found = if types.is_empty() { "anything".to_owned() } else { types.join(" or ") };
        (format!("can be {found}"), format!("use a type that is always written as an {wanted}"))
    } else if !is_required {
        ("is optional".to_owned(), "remove its `default` or `skip_deserializing`".to_owned())
    } else {
        return None;
    };
    Some(of_property(rule, &names, &format!("is the {role}, but {predicate}"), &help))
}

fn of_property(rule: Rule, names: &[&str], predicate: &str, help: &str) -> Diagnostic {
    let path: Path = names.iter().map(|name| Segment::Property((*name).to_owned())).collect();
    Diagnostic::error(rule, format!("{path} {predicate}"), help).at_path(path)
}

/// Drops and reports each second event of one name and version. `events` is sorted.
pub fn drop_duplicates(events: &mut Vec<Event>, problems: &mut Vec<Diagnostic>) {
    events.dedup_by(|second, first| {
        let (ours, theirs) = (&second.contract, &first.contract);
        let is_duplicate = ours.id() == theirs.id();
        // A module that both a library and a binary include is exported by each.
        if is_duplicate && (ours != theirs || second.location != first.location) {
            let message = format!(
                "{} is declared twice: at {} and at {}",
                ours.id(),
                first.location,
                second.location
            );
            let help = "give one of them another `name`, or the next `version`";
            problems.push(second.place(Diagnostic::error(Rule::DuplicateEvent, message, help)));
        }
        is_duplicate
    });
}

/// Spellings that differ here, but not on a case-insensitive disk or in Kafka's metrics.
pub fn collisions(events: &[Event]) -> Vec<Diagnostic> {
    let mut first_spellings = BTreeMap::new();
    let mut problems = Vec::new();
    for event in events {
        let (name, aggregate) = (&event.contract.name, &event.contract.meta.aggregate);
        let spellings = [
            ("name", name, name.to_lowercase()),
            ("aggregate", aggregate, aggregate.to_lowercase().replace('.', "_")),
        ];
        for (what, spelling, folded) in spellings {
            let (first, other) =
                *first_spellings.entry((what, folded)).or_insert((spelling, event));
            if first != spelling {
                let reason = match first.eq_ignore_ascii_case(spelling) {
                    true => "they are one path on a case-insensitive disk",
                    false => "Kafka refuses topics that differ only in `.` and `_`",
                };
                let message = format!(
                    "it has the {what} `{spelling}`, which collides with `{first}` at {}: {reason}",
                    other.location
                );
                let help = format!("spell the {what} one way, or choose another");
                problems.push(event.place(Diagnostic::error(Rule::NameCollision, message, help)));
            }
        }
    }
    problems
}
