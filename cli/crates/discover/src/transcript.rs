//! What an event's code answers when it is cross-read with itself. Two builds with the same
//! transcript have nothing to show each other.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use outbox_probe::{Answer, Draft, EventCode};
use outbox_schema::{Place, Segment};
use outbox_store::contract::Id;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::batch::{self, Cursor};
use crate::cross::cross_read_with;
use crate::event::Event;
use crate::session::Session;

/// How many processes answer. Code whose answers never vary has the same transcript either way.
#[derive(Clone, Copy)]
pub enum Runs {
    /// Enough for comparing with a record, which was made from two.
    One,
    /// One for each side, which shows whether the answers vary.
    Two,
}

/// Passes each event's transcript to `digest`. It has none if its answers vary, as with a clock, or
/// if they leave out a field that accepts no sample.
pub fn transcripts(
    events: &[&Event],
    runs: Runs,
    digest: impl Fn(&str) -> String + Sync,
) -> BTreeMap<Id, Option<String>> {
    batch::by_id(events, |batch| {
        let mut cursors = [(); 2].map(|()| Cursor::new(batch.iter().map(|it| it.built())));
        let texts = batch.iter().map(|event| transcript(event, runs, &mut cursors).ok().flatten());
        texts.map(|text| Some(digest(&text?))).collect()
    })
}

fn transcript<'a>(
    event: &'a Event,
    runs: Runs,
    [first, second]: &mut [Cursor<'a>; 2],
) -> Result<Option<String>> {
    if event.untried.is_some() {
        return Ok(None);
    }
    let (session, export) = first.go_to(&event.built())?;
    let first = Log::of(session);
    let second = match runs {
        Runs::One => None,
        Runs::Two => Some(second.go_to(&event.built()).map(|(it, export)| (Log::of(it), export))?),
    };
    let (other, again) = second.as_ref().map_or((&first, &export), |(log, export)| (log, export));
    let (mut old, mut new) = (Recorder { log: &first, side: 0 }, Recorder { log: other, side: 1 });
    cross_read_with(event, None, (&export, &mut old), (again, &mut new))?;
    let mut asked = first.into_inner().asked;
    asked.extend(second.into_iter().flat_map(|(log, _)| log.into_inner().asked));

    let schema = Draft::new(&export).schema;
    let place = schema.to_string().contains("uniqueItems").then(|| Place::root(&schema));
    let mut answers = BTreeMap::new();
    for (question, answer) in &asked {
        // A refusal's words are the library's, and can change with it.
        let answer = match answer {
            Answer::Rejected(_) => "refused".to_owned(),
            Answer::Unwritable { .. } => "unwritable".to_owned(),
            Answer::Written { body, key, unknown } => {
                format!("{} {key:?} {unknown:?}", canonical(body, place.clone()))
            }
        };
        let question = canonical(question, place.clone());
        if *answers.entry(question).or_insert_with(|| answer.clone()) != answer {
            return Ok(None);
        }
    }
    Ok(Some(answers.iter().map(|(question, answer)| format!("{question} {answer}\n")).collect()))
}

/// `json` with its names and its sets in order, since a hash table writes another each time.
/// Numbers stay as they are written.
fn canonical(json: &str, place: Option<Place>) -> String {
    let inner = |value: &RawValue, step| {
        canonical(value.get(), place.as_ref().and_then(|place| place.step(&step)))
    };
    if json.starts_with('{')
        && let Ok(members) = serde_json::from_str::<BTreeMap<String, &RawValue>>(json)
    {
        let member = |(name, value): (String, _)| {
            format!("{}:{}", Value::from(&*name), inner(value, Segment::Property(name.clone())))
        };
        format!("{{{}}}", members.into_iter().map(member).collect::<Vec<_>>().join(","))
    } else if json.starts_with('[')
        && let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json)
    {
        let items = items.into_iter().enumerate();
        let mut items: Vec<_> = items.map(|(at, item)| inner(item, Segment::Item(at))).collect();
        if place.is_some_and(|it| it.parts().iter().any(|part| part["uniqueItems"] == true)) {
            items.sort();
        }
        format!("[{}]", items.join(","))
    } else {
        json.to_owned()
    }
}

/// What one process was asked.
struct Log<'a> {
    session: &'a mut Session,
    asked: Vec<(String, Answer)>,
    /// For each side, the places in `asked` of the answers that only the other has had. A side
    /// that repeats a question wants to see whether the answer varies, so it is asked anew.
    unseen: [HashMap<String, usize>; 2],
}

impl<'a> Log<'a> {
    fn of(session: &'a mut Session) -> RefCell<Self> {
        RefCell::new(Self { session, asked: Vec::new(), unseen: Default::default() })
    }
}

/// One side of the cross-reading.
struct Recorder<'r, 'a> {
    log: &'r RefCell<Log<'a>>,
    side: usize,
}

impl EventCode for Recorder<'_, '_> {
    fn rewrite(&mut self, payload: &str) -> Result<Answer> {
        self.rewrite_all(&[payload])?.pop().context("there is no answer")
    }

    fn rewrite_all(&mut self, payloads: &[&str]) -> Result<Vec<Answer>> {
        let Log { session, asked, unseen } = &mut *self.log.borrow_mut();
        let (mut places, mut new) = (Vec::new(), Vec::new());
        for &payload in payloads {
            places.push(unseen[self.side].remove(payload).unwrap_or_else(|| {
                new.push(payload);
                asked.len() + new.len() - 1
            }));
        }
        for (payload, answer) in new.iter().zip(session.rewrite_all(&new)?) {
            unseen[1 - self.side].insert((*payload).to_owned(), asked.len());
            asked.push(((*payload).to_owned(), answer));
        }
        Ok(places.into_iter().map(|place| asked[place].1.clone()).collect())
    }
}
