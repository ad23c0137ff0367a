//! Works through events in parallel. A test process serves a batch of them, since starting one
//! takes time in proportion to all the tests that it has.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::Mutex;
use std::thread;

use anyhow::{Result, bail};
use outbox_probe::{Export, Origin};
use outbox_store::contract::Id;

use crate::cargo::TestBinary;
use crate::event::Event;
use crate::session::{Session, TEST_PREFIX};

/// The names of a batch's tests must fit a command line.
const MAX_BATCH: usize = 32;

/// One event in one build.
pub struct BuiltEvent<'a> {
    pub binary: &'a TestBinary,
    pub origin: &'a Origin,
    pub id: Id,
}

/// Brings a test process to each of some events in turn. It is quickest in the order of their tests.
pub struct Cursor<'a> {
    batch: Vec<BuiltEvent<'a>>,
    current: Option<(&'a TestBinary, Session)>,
}

impl<'a> Cursor<'a> {
    pub fn new(batch: impl IntoIterator<Item = BuiltEvent<'a>>) -> Self {
        Self { batch: batch.into_iter().collect(), current: None }
    }

    pub fn go_to(&mut self, event: &BuiltEvent<'a>) -> Result<(&mut Session, Export)> {
        let is_in = |binary: &TestBinary| binary.executable == event.binary.executable;
        let current = self.current.take().filter(|(binary, it)| is_in(binary) && it.is_reusable());
        // If that process is past the event, or fails on the way, a new one is started.
        let mut found = current.and_then(|(_, session)| seek(session, event).ok().flatten());
        if found.is_none() {
            let ahead = self.batch.iter().skip_while(|it| it.origin != event.origin);
            let ahead = ahead.filter(|it| is_in(it.binary)).chain([event]);
            let tests = Vec::from_iter(ahead.map(|it| test_of(it.origin)));
            found = seek(Session::start(event.binary, &tests)?, event)?;
        }
        if found.is_none() {
            // With raw identifiers the test is named otherwise, so all are tried.
            found = seek(Session::start(event.binary, &[TEST_PREFIX])?, event)?;
        }
        let Some((session, export)) = found else {
            bail!("{} no longer exports {}", event.binary.executable.display(), event.id)
        };
        Ok((&mut self.current.insert((event.binary, session)).1, export))
    }
}

fn test_of(origin: &Origin) -> String {
    let module = origin.module.split_once("::").map(|(_, inner)| format!("{inner}::"));
    format!("{}{TEST_PREFIX}{}::", module.unwrap_or_default(), origin.ident)
}

fn seek(
    mut session: Session,
    BuiltEvent { origin, id, .. }: &BuiltEvent,
) -> Result<Option<(Session, Export)>> {
    while let Some(export) = session.next_event()? {
        if export.origin == **origin && export.id() == *id {
            return Ok(Some((session, export)));
        }
    }
    Ok(None)
}

/// `task` gives a result for each event of a batch, which is in the order of the tests.
pub fn by_id<T: Send>(
    events: &[&Event],
    task: impl Fn(&[&Event]) -> Vec<T> + Sync,
) -> BTreeMap<Id, T> {
    let mut events = events.to_vec();
    events.sort_by_key(|event| (event.binary.target, event.position));
    events.iter().map(|event| event.contract.id()).zip(in_parallel(&events, task)).collect()
}

/// The results of all batches, in the order of `items`.
pub fn in_parallel<I: Sync, T: Send>(items: &[I], task: impl Fn(&[I]) -> Vec<T> + Sync) -> Vec<T> {
    let threads = thread::available_parallelism().map_or(1, NonZero::get);
    // Several batches to a thread, so that a slow one leaves the others something to do.
    let batches = items.chunks(items.len().div_ceil(4 * threads).clamp(1, MAX_BATCH));
    let threads = threads.min(batches.len());
    let (pending, results) = (Mutex::new(batches.enumerate()), Mutex::new(BTreeMap::new()));
    let next = || pending.lock().ok()?.next();
    let work = || {
        while let Some((index, batch)) = next() {
            let done = task(batch);
            if let Ok(mut results) = results.lock() {
                results.insert(index, done);
            }
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads {
            // This thread does all the work if no other can start.
            let _ = thread::Builder::new().stack_size(8 << 20).spawn_scoped(scope, work);
        }
        work();
    });
    results.into_inner().unwrap_or_default().into_values().flatten().collect()
}
