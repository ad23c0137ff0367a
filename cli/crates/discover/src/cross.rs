//! Runs an event's released code beside its new code, for `outbox-probe` to cross-read.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::Mutex;
use std::thread;

use anyhow::{Context, Result, anyhow};
use outbox_probe::{Break, CrossReading, Draft, Export, Subject};
use outbox_store::contract::Id;

use crate::captured;
use crate::cargo::TestBinary;
use crate::event::Event;
use crate::session::Session;

/// Cross-reads each of `events` that one of the `released` binaries exports too.
pub fn cross_read(
    events: &[&Event],
    released: &[TestBinary],
) -> Result<BTreeMap<Id, CrossReading>> {
    let mut exports = BTreeMap::<Id, Vec<_>>::new();
    for binary in released {
        for export in Session::exports(binary).context("cannot read the released events")? {
            let id = Id { name: export.name.clone(), version: export.version };
            exports.entry(id).or_default().push((binary, export));
        }
    }
    let pending = Mutex::new(events.iter());
    let next = || pending.lock().ok()?.next();
    let work = || -> Result<Vec<(Id, CrossReading)>> {
        let mut done = Vec::new();
        while let Some(event) = next() {
            let id = event.contract.id();
            // A test of the released crate may declare an event of the same name.
            let likeness = |(_, export): &&(_, Export)| {
                (
                    export.origin.module == event.origin.module,
                    !export.origin.module.contains("test"),
                )
            };
            let Some((binary, export)) =
                exports.get(&id).and_then(|all| all.iter().max_by_key(likeness))
            else {
                continue;
            };
            let reading = cross_read_event(event, binary, export);
            done.push((id.clone(), reading.with_context(|| format!("cannot cross-read {id}"))?));
        }
        Ok(done)
    };
    thread::scope(|scope| {
        let count = thread::available_parallelism().map_or(1, NonZero::get).min(events.len());
        let workers: Vec<_> = (0..count).map(|_| scope.spawn(work)).collect();
        let mut readings = BTreeMap::new();
        for worker in workers {
            readings.extend(worker.join().map_err(|_| anyhow!("cross-reading failed"))??);
        }
        Ok(readings)
    })
}

/// The event's captured payloads that its code refuses.
pub fn refused_payloads(event: &Event) -> Result<Vec<Break>> {
    if event.captured.is_empty() {
        return Ok(Vec::new());
    }
    let (mut session, export) = Session::open(&event.binary, &event.origin, &event.contract.id())?;
    outbox_probe::refused_payloads(&mut session, &Draft::new(&export).schema, &event.captured)
}

fn cross_read_event(event: &Event, binary: &TestBinary, released: &Export) -> Result<CrossReading> {
    let id = event.contract.id();
    let (mut old_session, second_run) = Session::open(binary, &released.origin, &id)?;
    let (mut new_session, export) = Session::open(&event.binary, &event.origin, &id)?;
    // The released sources are not read. The new ones describe every field that did not change.
    let (hints, captured) = (event.hints(), captured::parsed(&event.captured));
    let old = Subject {
        draft: Draft::new(released),
        second_run: (second_run != *released).then(|| Draft::new(&second_run).schema),
        code: &mut old_session,
        hints: &*hints,
        captured: &captured,
    };
    let (draft, code) = (Draft::new(&export), &mut new_session);
    let new = Subject { draft, second_run: None, code, hints: &*hints, captured: &captured };
    outbox_probe::cross_read(old, new)
}
