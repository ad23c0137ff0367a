//! The words for a finding that the formats share.

use std::fmt;

use outbox_compare::{Example, Side};
use outbox_diagnostics::{Rule, printable};
use outbox_probe::Proof;

use super::{Affected, Finding, Waived};

impl Finding {
    /// The message, after the name of the event that it is about.
    pub(super) fn headline(&self) -> String {
        match &self.event {
            Some((name, version)) => self.headline_under(&format!("{name} v{version}")),
            None => printable(&self.message),
        }
    }

    pub(super) fn headline_under(&self, title: &str) -> String {
        let is_named = self.message.starts_with(&format!("{title} "));
        printable(&if is_named {
            self.message.clone()
        } else {
            format!("{title}: {}", self.message)
        })
    }

    /// For a format that has no room for the example. Part of a payload would prove nothing.
    pub(super) fn without_example(&self) -> Self {
        let mut finding = self.clone();
        match (finding.example.take(), finding.proof.take()) {
            (None, None) => finding,
            _ => finding.with_help("its example is too long to show; `--format json` has it"),
        }
    }

    /// Labelled lines of plain text, to follow the headline.
    pub(super) fn details(&self) -> Vec<(&'static str, String)> {
        let mut details = Vec::new();
        let broken = [
            (self.breaks.old_consumers, "old consumers"),
            (self.breaks.replay, "replay of old messages"),
        ];
        let broken: Vec<_> = broken.iter().filter(|it| it.0).map(|it| it.1).collect();
        details.extend((!broken.is_empty()).then(|| ("breaks", broken.join(", and "))));
        // Under an example, the error must come from the side that rejects it.
        let shown_proof = self.proof.as_ref().filter(|proof| {
            self.example.as_ref().is_none_or(|example| example.valid_under == proof.written_by)
        });
        let payload =
            self.example.as_ref().map(|it| &it.payload).or(shown_proof.map(|it| &it.payload));
        details.extend(self.example_label().zip(payload.map(envelope_first)));
        if let Some(proof) = shown_proof.filter(|proof| !self.message.contains(&proof.error)) {
            let reader = if proof.written_by == Side::Old {
                "in the new code"
            } else {
                "in the released code"
            };
            details.push((reader, proof.error.clone()));
        }
        details.extend(self.affected().map(|affected| ("affects", affected)));
        details.extend(self.also.iter().map(|place| ("also", place.clone())));
        details.extend(self.help.iter().map(|help| ("help", help.clone())));
        match (&self.fingerprint, &self.waiver) {
            (Some(fingerprint), Some(Waived { reason, expires })) => {
                let until = expires.map(|day| format!(", until {day}")).unwrap_or_default();
                details.push(("waived", format!("{reason} (`{fingerprint}`{until})")));
            }
            (Some(fingerprint), None) if self.is_error() => {
                let command = format!("outbox-contracts waive {fingerprint} --reason \"...\"");
                details.push(("help", format!("to accept it, run `{command}`")));
            }
            _ => {}
        }
        details.into_iter().map(|(label, detail)| (label, printable(&detail))).collect()
    }

    pub(super) fn in_full(&self, headline: &str) -> String {
        let lines =
            self.details().into_iter().map(|(label, detail)| format!("\n{label}: {detail}"));
        headline.to_owned() + &lines.collect::<String>()
    }

    pub(super) fn example_label(&self) -> Option<&'static str> {
        Some(match (&self.example, &self.proof) {
            (Some(Example { valid_under: Side::New, .. }), _) => "old consumers reject",
            (Some(Example { valid_under: Side::Old, .. }), _) => "new consumers reject",
            (None, Some(_)) if self.rule == Rule::CapturedPayloadRefused => "captured",
            (None, Some(Proof { written_by: Side::Old, .. })) => "the released code writes",
            (None, Some(Proof { written_by: Side::New, .. })) => "the new code writes",
            (None, None) => return None,
        })
    }

    pub(super) fn affected(&self) -> Option<String> {
        let names: Vec<_> = self.affects.iter().map(ToString::to_string).collect();
        (!names.is_empty()).then(|| printable(&names.join(", ")))
    }
}

impl fmt::Display for Affected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { consumer, owner, fields, approved } = self;
        let fields = if fields.is_empty() { "the event".to_owned() } else { fields.join(", ") };
        let approval = if *approved { "; approved" } else { "" };
        write!(f, "{consumer} (reads {fields}; owner {owner}{approval})")
    }
}

/// The payload on one line, with `type` and `version` first as they are on the wire.
fn envelope_first(payload: &serde_json::Value) -> String {
    let Some(members) = payload.as_object() else { return payload.to_string() };
    let mut members: Vec<_> = members.iter().collect();
    members.sort_by_key(|(name, _)| (*name != "type", *name != "version"));
    let member = |(name, value): (&String, _)| format!("{}:{value}", serde_json::json!(name));
    format!("{{{}}}", members.into_iter().map(member).collect::<Vec<_>>().join(","))
}
