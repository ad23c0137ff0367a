//! Cross-reading: each build of an event reads what the other really writes.
//!
//! For each message of one side (the writer), the other side (the reader) reads it and writes it
//! again. A refusal is a break. Otherwise the result goes back through the writer, so that both
//! copies are spelt by the same code, and a value that is then gone or different is a break.
//! Properties that only one side has are left to the comparison of the schemas.

mod catch_all;
mod lenient;
mod loss;
mod messages;
mod own_rules;
mod report;

use std::collections::{BTreeSet, VecDeque};

use anyhow::Result;
pub use catch_all::{TypedVariants, without_catch_alls};
pub use lenient::keep_released;
use messages::Message;
use outbox_compare::Side;
use outbox_diagnostics::{Diagnostic, Rule};
use outbox_schema::Path;
pub use report::{Break, Proof};
use serde_json::Value;

use crate::code::{Answer, EventCode};
use crate::difference::agree_at;
use crate::draft::Draft;
use crate::examine::{Examination, Subject};
use crate::explore::{Explorer, lists, subschemas, variant_name};
use crate::jsonb;
use crate::refusal::Refusal;

/// One cause shows at many places in a recursive type.
const MAX_BREAKS: usize = 200;
/// The chance that a `HashSet` of two items keeps its order this many times is 1 in 16 million.
const REPEATS: usize = 24;

pub struct CrossReading {
    pub breaks: Vec<Break>,
    /// What is wrong with the released code by itself.
    pub released_faults: Vec<Diagnostic>,
    /// The fields that accept no sample, unless the caller knows that their code is unchanged.
    pub untried: Vec<Diagnostic>,
}

/// One side, with its messages that the other has yet to read.
struct Party<'a> {
    side: Side,
    examination: Examination<'a>,
    unread: VecDeque<Message>,
    /// These wait until the others are read, so that the plainest message shows each break.
    second_round: Vec<Message>,
    seen: BTreeSet<String>,
}

/// `released_faults` are those that [`examine`](crate::examine) found in `old`.
pub fn cross_read(
    old: Subject,
    new: Subject,
    released_faults: Vec<Diagnostic>,
) -> Result<CrossReading> {
    let old_framing = &old.draft.framing;
    let mut explorer = Explorer::new(&old.draft, old.code, old.hints, &old.captured);
    explorer.shared_clues = old.clues;
    let mut old = Party::new(Side::Old, Examination::run(explorer, Vec::new())?)?;
    let mut explorer = Explorer::new(&new.draft, new.code, new.hints, &new.captured);
    explorer.shared_clues = new.clues;
    let mut new = Party::new(Side::New, Examination::run(explorer, Vec::new())?)?;

    let found = std::mem::take(&mut old.examination.faults);
    let found = found.into_iter().map(|fault| old_framing.wire_fault(fault));
    let released_faults: Vec<_> = found.chain(released_faults).collect();
    let released = ReleasedFlaws::of(&mut old, &released_faults)?;
    let mut breaks = Vec::new();
    while !old.unread.is_empty() || !new.unread.is_empty() {
        deliver(&mut old, &mut new, &released, &mut breaks)?;
        deliver(&mut new, &mut old, &released, &mut breaks)?;
        if old.unread.is_empty() {
            for party in [&mut old, &mut new] {
                std::mem::take(&mut party.second_round).into_iter().for_each(|it| party.offer(it));
            }
        }
    }
    Ok(CrossReading { breaks, released_faults, untried: Vec::new() })
}

/// The first of the `captured` payloads that the code refuses, for each path.
pub fn refused_payloads(
    code: &mut dyn EventCode,
    draft: &Draft,
    captured: &[String],
) -> Result<Vec<Break>> {
    let mut breaks = Vec::new();
    for payload in captured {
        let (body, refusal) = match draft.framing.body_of(payload) {
            Ok(body) => {
                let Answer::Rejected(refusal) = code.rewrite(&jsonb::store(&body).text)? else {
                    continue;
                };
                (body, refusal)
            }
            Err(reason) => (String::new(), Refusal::of_whole(reason)),
        };
        let body = serde_json::from_str(&body).unwrap_or_default();
        let mut found =
            Break::of_captured(&draft.schema, &body, &refusal).on_the_wire(&draft.framing);
        found.proof.payload = serde_json::from_str(payload).unwrap_or_default();
        if is_new(&breaks, &found) {
            breaks.push(found);
        }
    }
    Ok(breaks)
}

/// The payload that the code writes after it has read `payload`.
pub fn as_written(
    code: &mut dyn EventCode,
    draft: &Draft,
    payload: &Value,
) -> Result<Option<Value>> {
    let Ok(body) = draft.framing.body_of(&payload.to_string()) else { return Ok(None) };
    let written = code.rewrite(&jsonb::store(&body).text)?.written();
    Ok(written.map(|body| draft.framing.wire_payload(body)))
}

/// Gives `reader` each message that `writer` has not yet delivered.
fn deliver(
    writer: &mut Party,
    reader: &mut Party,
    released: &ReleasedFlaws,
    breaks: &mut Vec<Break>,
) -> Result<()> {
    reader.examination.explorer.ask_ahead(writer.unread.iter().map(|message| &message.text))?;
    while let Some(message) = writer.unread.pop_front() {
        let answer = reader.rewrite(&message.text)?;
        let mut found = Vec::new();
        if let Some(refusal) = answer.refusal() {
            let is_released_flaw = match writer.side {
                Side::Old => !writer.rewrite(&message.text)?.is_accepted(),
                Side::New => released.refusals.contains(refusal),
            };
            if !is_released_flaw {
                found.push(Break::of_refusal(
                    writer.side,
                    writer.schema(),
                    &message.value,
                    refusal,
                ));
            }
        } else if let Some(echo) = Message::of(&answer) {
            found.extend(changes(writer, reader, &message, &echo)?);
            if !message.is_echo {
                reader.offer(Message { is_echo: true, ..echo });
            }
        }
        for found in found {
            let found = found.on_the_wire(&writer.examination.corrected.framing);
            let is_released_flaw = writer.side == Side::New
                && released.explains(&found)
                && !writer.has_added_variant(reader, &message, &found.seen_at);
            if !is_released_flaw && is_new(breaks, &found) && writer.is_steady(&message, &found)? {
                breaks.push(found);
            }
        }
    }
    Ok(())
}

/// What became of `message` in `echo`, which is the reader's copy of it.
fn changes(
    writer: &mut Party,
    reader: &Party,
    message: &Message,
    echo: &Message,
) -> Result<Vec<Break>> {
    let mut found = Vec::new();
    if echo.text != message.text {
        let by_writer = writer.rewrite(&message.text)?.written();
        let by_both = writer.rewrite(&echo.text)?.written();
        // If the writer refuses the echo, that is found when the echo is delivered.
        if let Some((by_writer, by_both)) = &by_writer.zip(by_both) {
            let copies = loss::Copies { message, by_reader: &echo.value, by_writer, by_both };
            found = copies.losses(writer.side, writer.schema(), reader.schema());
        }
    }
    if writer.side == Side::Old {
        found.extend(loss::forgotten(message, echo, writer.schema(), reader.schema()));
    }
    if found.is_empty()
        && let Some((written, read)) = message.key.as_ref().zip(echo.key.as_ref())
        && written != read
    {
        found.push(Break::of_key(writer.side, message, written, read));
    }
    Ok(found)
}

/// Only the first break at each place, in each direction, is kept.
fn is_new(breaks: &[Break], found: &Break) -> bool {
    let same_way = || breaks.iter().filter(|known| known.breaks == found.breaks);
    same_way().count() < MAX_BREAKS && same_way().all(|known| known.path != found.path)
}

impl<'a> Party<'a> {
    fn new(side: Side, mut examination: Examination<'a>) -> Result<Self> {
        let [messages, second_round] = messages::collect(&mut examination)?;
        let mut party = Self {
            side,
            examination,
            unread: VecDeque::new(),
            second_round,
            seen: BTreeSet::new(),
        };
        messages.into_iter().for_each(|message| party.offer(message));
        Ok(party)
    }

    fn offer(&mut self, message: Message) {
        if self.seen.insert(message.text.clone()) {
            self.unread.push_back(message);
        }
    }

    fn rewrite(&mut self, text: &str) -> Result<Answer> {
        self.examination.explorer.ask_text(text)
    }

    /// Whether the value at `path` is a variant that `released` does not list. No flaw of the
    /// released code excuses sending it one.
    fn has_added_variant(&self, released: &Party, message: &Message, path: &Path) -> bool {
        let is_listed = |party: &Party, name| lists(&subschemas(party.schema(), path), name);
        let name = path.get(&message.value).and_then(variant_name);
        name.is_some_and(|name| is_listed(self, name) && !is_listed(released, name))
    }

    /// Whether this side always writes the changed value in one way. A `HashSet` behind a list or a
    /// string does not, and the other side is then not what changed it.
    fn is_steady(&mut self, message: &Message, found: &Break) -> Result<bool> {
        let (path, value) = (&found.seen_at, &message.value);
        for _ in 0..if found.rule == Rule::ValueChanged && !path.is_root() { REPEATS } else { 0 } {
            let again =
                self.examination.explorer.ask_again(&message.text)?.written().unwrap_or_default();
            if !agree_at(path, value, &again)
                || found.is_reordering && path.get(value) != path.get(&again)
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn schema(&self) -> &Value {
        &self.examination.corrected.schema
    }
}

/// What the released code cannot read of its own messages. A new message that meets the same flaw
/// is no worse than an old one, so mending a reader is not a break.
struct ReleasedFlaws {
    refusals: BTreeSet<Refusal>,
    paths: Vec<Path>,
}

impl ReleasedFlaws {
    fn of(old: &mut Party, faults: &[Diagnostic]) -> Result<Self> {
        let mut refusals = BTreeSet::new();
        let messages = || old.unread.iter().chain(&old.second_round);
        old.examination.explorer.ask_ahead(messages().map(|message| &message.text))?;
        for message in messages() {
            refusals.extend(old.examination.explorer.ask_text(&message.text)?.refusal().cloned());
        }
        let rules = [Rule::UnreadablePayload, Rule::LostOnReading, Rule::LossyDefault];
        let faults = faults.iter().filter(|fault| rules.contains(&fault.rule));
        Ok(Self { refusals, paths: faults.map(|fault| fault.path.clone()).collect() })
    }

    fn explains(&self, found: &Break) -> bool {
        self.paths.iter().any(|path| !path.is_root() && found.may_come_from(path))
    }
}
