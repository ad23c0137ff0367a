//! Runs an event's released code beside its new code, for `outbox-probe` to cross-read.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use outbox_probe::{Break, CrossReading, Draft, EventCode, Export, GuessesOnly, Subject};
use outbox_store::contract::Id;
use serde_json::Value;

use crate::batch::{self, BuiltEvent, Cursor};
use crate::captured;
use crate::event::Event;
use crate::released::{ReleasedBuild, ReleasedEvent};

/// Cross-reads each of `events`. One that cannot be read does not keep the others from it.
pub fn cross_read(
    events: &[&Event],
    released: &ReleasedBuild,
) -> BTreeMap<Id, Result<CrossReading>> {
    batch::by_id(events, |batch| {
        let old = batch.iter().filter_map(|event| Some(in_release(event, released).ok()?.1));
        let (mut old, mut new) = (Cursor::new(old), Cursor::new(batch.iter().map(|it| it.built())));
        let readings = batch.iter().map(|event| {
            let (old_event, built) = in_release(event, released)?;
            let (old, old_export) = old.go_to(&built)?;
            let (new, new_export) = new.go_to(&event.built())?;
            cross_read_with(event, Some(old_event), (&old_export, old), (&new_export, new))
        });
        readings.collect()
    })
}

/// The event's captured payloads that its code refuses.
pub fn refused_payloads(event: &Event) -> Result<Vec<Break>> {
    if event.captured.is_empty() {
        return Ok(Vec::new());
    }
    let mut cursor = Cursor::new([]);
    let (session, export) = cursor.go_to(&event.built())?;
    outbox_probe::refused_payloads(session, &Draft::new(&export), &event.captured)
}

/// What the event's code writes after it has read each payload. `released` is asked, if it is given.
pub fn as_written(
    event: &Event,
    released: Option<&ReleasedBuild>,
    payloads: &[&Value],
) -> Result<Vec<Option<Value>>> {
    let built = match released {
        Some(released) => in_release(event, released)?.1,
        None => event.built(),
    };
    let mut cursor = Cursor::new([]);
    let (session, export) = cursor.go_to(&built)?;
    let draft = Draft::new(&export);
    payloads.iter().map(|it| outbox_probe::as_written(session, &draft, it)).collect()
}

/// For an event with untried fields, the versions and features that were added, and those removed.
pub fn changed_dependencies(event: &Event, released: &ReleasedBuild) -> [Vec<String>; 2] {
    let old = released.event(&event.contract.id()).and_then(|(old, _)| old.untried.as_ref());
    event.untried.as_ref().map(|it| it.changed_dependencies(old)).unwrap_or_default()
}

fn in_release<'a>(
    event: &Event,
    released: &'a ReleasedBuild,
) -> Result<(&'a ReleasedEvent, BuiltEvent<'a>)> {
    let id = event.contract.id();
    let (old, binary) = released
        .event(&id)
        .ok_or_else(|| anyhow!("the released code does not export it with these flags"))?;
    Ok((old, BuiltEvent { binary, origin: &old.origin, id }))
}

/// Without `old_event`, both sides are the event's own code.
pub(crate) fn cross_read_with(
    event: &Event,
    old_event: Option<&ReleasedEvent>,
    (old_export, old_code): (&Export, &mut dyn EventCode),
    (new_export, new_code): (&Export, &mut dyn EventCode),
) -> Result<CrossReading> {
    let (hints, captured) = (event.hints(), captured::parsed(&event.captured));
    // The released sources are not kept. The new ones still suggest values to try.
    let old_hints = GuessesOnly(&*hints);
    let mut old = Subject::new(old_export, old_code, &old_hints, &captured);
    let mut new = Subject::new(new_export, new_code, &*hints, &captured);
    new.clues = event.clues.clone();
    for (path, released) in old_event.iter().flat_map(|it| &it.clues) {
        let known = new.clues.entry(path.clone()).or_default();
        let unknown: Vec<_> = released.iter().filter(|it| !known.contains(it)).cloned().collect();
        known.extend(unknown);
    }
    old.clues = new.clues.clone();
    let faults = old_event.map(|it| it.faults.clone()).unwrap_or_default();
    let mut reading = outbox_probe::cross_read(old, new, faults)?;
    if let Some(untried) = &event.untried
        && !old_event
            .and_then(|it| it.untried.as_ref())
            .is_some_and(|old| untried.is_unchanged_since(old))
    {
        reading.untried = untried.faults.iter().map(|it| event.place(it.clone())).collect();
    }
    Ok(reading)
}
