//! Law: the code reads each of its own messages back unchanged, as `jsonb` delivers it, and writes
//! no name twice.

use std::collections::BTreeSet;

use anyhow::Result;
use outbox_diagnostics::{Diagnostic, Rule};
use outbox_schema::{Path, Segment, tree};

use super::survival::lost_in_buffer;
use crate::code::Answer;
use crate::difference::differences;
use crate::explore::{Explorer, ProbeSite, RoundTrip};
use crate::fault::fault;
use crate::jsonb;
use crate::refusal::{Cause, Refusal};
use crate::view::{self, View};

/// Gives the code its own messages.
#[derive(Default)]
pub struct Rereading {
    messages: BTreeSet<String>,
    /// One fault shows in many messages.
    reasons: BTreeSet<String>,
}

impl Rereading {
    pub fn judge(
        &mut self,
        explorer: &mut Explorer,
        trip: &RoundTrip,
        faults: &mut Vec<Diagnostic>,
    ) -> Result<()> {
        if let Answer::Unwritable { reason } = &trip.answer
            && self.reasons.insert(reason.clone())
        {
            faults.push(fault(
                Rule::UnwritableValue,
                &trip.path,
                format!("has a value that cannot be written ({reason})"),
                "change the type so that serde_json can write each of its values",
            ));
        }
        let text = trip.answer.text().filter(|text| self.messages.insert((*text).to_owned()));
        let Some((stored, message)) = text.map(jsonb::store).zip(trip.answer.written()) else {
            return Ok(());
        };
        let schema = explorer.schema;
        let shown = |path: &Path| view::pattern(&View::along(schema, &message, path), path);
        let mut reserved = explorer.draft.framing.reserved_names().into_iter();
        let reserved = reserved.find(|name| message.get(name).is_some());
        let reserved = reserved.map(|name| Path::from_iter([Segment::Property(name.to_owned())]));
        if let Some(path) = stored.repeated.or(reserved) {
            faults.push(written_twice(&shown(&path)));
            return Ok(());
        }
        let answer = explorer.ask_text(&stored.text)?;
        if let Some(refusal) = answer.refusal() {
            faults.extend(refused(&shown(&refusal.path_in(&message)), refusal, faults));
        }
        let Some(again) = answer.written() else { return Ok(()) };
        for path in differences(&message, &again) {
            if !View::along(schema, &message, &path).iter().any(View::is_write_only) {
                let [before, after] = [&message, &again]
                    .map(|it| path.get(it).map_or("nothing".to_owned(), ToString::to_string));
                faults.push(fault(
                    Rule::LostOnReading,
                    &shown(&path),
                    format!("changes when the event is read back ({before} becomes {after})"),
                    "make Deserialize undo exactly what Serialize does",
                ));
            }
        }
        Ok(())
    }
}

/// The samples may all miss the value that a `skip_serializing_if` omits, so this omits the field.
pub fn needs_only_what_it_writes(
    explorer: &mut Explorer,
    site: &ProbeSite,
    faults: &mut Vec<Diagnostic>,
) -> Result<()> {
    let draft = explorer.draft;
    let presence = draft.presence_at(&site.pointer);
    for name in presence.needed_to_read.iter().filter(|name| presence.needs_unwritten(name)) {
        if site.object().is_none() {
            break;
        }
        let (path, answer) = (site.property(name).0, explorer.ask_with_property(site, name, None)?);
        if !answer.is_accepted() {
            faults.push(omitted_but_needed(&path));
        }
    }
    Ok(())
}

/// Of two fields with one name, only the first is ever read. So no message that was made by
/// reading shows the second, unless it is always written.
pub fn declares_each_name_once(explorer: &Explorer, site: &ProbeSite) -> Option<Diagnostic> {
    site.object()?;
    let tag = explorer.draft.presence_at(&site.pointer).tag_used_as_field.clone();
    let name = tag.or_else(|| explorer.hints.repeated_name(site.path()))?;
    let path = site.property(&name).0;
    let is_declared = tree::entries(site.node, "properties").any(|(other, _)| *other == name);
    is_declared.then(|| Diagnostic { rule: Rule::LostOnReading, ..written_twice(&path) })
}

fn refused(path: &Path, refusal: &Refusal, known: &[Diagnostic]) -> Option<Diagnostic> {
    if let Cause::MissingField(name) = refusal.cause() {
        // Inside an enum, serde names the field and not its place.
        let step = Segment::Property(name.to_owned());
        let is_it = |fault: &Diagnostic| {
            fault.rule == Rule::UnreadablePayload && fault.path.segments().last() == Some(&step)
        };
        return (!known.iter().any(is_it)).then(|| omitted_but_needed(&path.then(step.clone())));
    }
    lost_in_buffer(path, refusal).or_else(|| {
        Some(fault(
            Rule::UnreadablePayload,
            path,
            format!("is written in a way that it cannot read back ({})", refusal.reason),
            "make Deserialize accept what Serialize writes; `with` sets both",
        ))
    })
}

fn written_twice(path: &Path) -> Diagnostic {
    fault(
        Rule::UnreadablePayload,
        path,
        "can be written twice in one object, and only one of the values arrives",
        "two fields, or a field and an enum's tag, have this name; rename one, or do not flatten it",
    )
}

fn omitted_but_needed(path: &Path) -> Diagnostic {
    fault(
        Rule::UnreadablePayload,
        path,
        "can be left out when the event is written, but is needed to read it",
        "add `#[serde(default)]`, or always write the field",
    )
}
