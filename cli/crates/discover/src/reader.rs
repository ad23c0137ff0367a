//! Reads the events out of a workspace's test binaries.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use outbox_diagnostics::{Diagnostic, Rule};
use outbox_probe::{Draft, Examined, Export, Subject};
use outbox_store::contract::{Contract, Meta};

use crate::batch::{self, BuiltEvent, Cursor};
use crate::cache::{self, Cache};
use crate::captured::{self, Captured};
use crate::cargo::TestBinary;
use crate::compiled::Compiled;
use crate::event::{self, Event};
use crate::identity;
use crate::session::Session;
use crate::source::Sources;
use crate::unexported::{Absent, Declaration, ExportTracker};
use crate::untried::Untried;

pub struct Found {
    /// Sorted by name and version. No two share both.
    pub events: Vec<Event>,
    pub problems: Vec<Diagnostic>,
    pub absent: Absent,
}

pub fn read_events(compiled: &Compiled, captured: &Captured) -> Result<Found> {
    let Compiled { workspace, sources, build } = compiled;
    let mut reader = EventReader {
        compiled,
        sources,
        captured,
        tracker: ExportTracker::new(workspace, sources),
        events: Vec::new(),
        problems: Vec::new(),
    };
    for binary in build.binaries.iter().cloned().map(Arc::new) {
        let package = workspace.package_of(binary.target);
        if package.is_selected && reader.tracker.can_run(binary.target) {
            reader
                .read(&binary)
                .with_context(|| format!("cannot read the events of {}", package.name))?;
        }
    }

    let EventReader { tracker, mut events, mut problems, .. } = reader;
    let mut absent = tracker.finish(&mut problems);
    events.sort_by_cached_key(|each| (each.contract.id(), each.location.clone()));
    identity::drop_duplicates(&mut events, &mut problems);
    for collision in identity::collisions(&events) {
        let is_it = |event: &Event| {
            collision.event == Some((event.contract.name.clone(), event.contract.version))
        };
        events.retain(|event| !is_it(event));
        absent.events.extend(collision.event.clone());
        problems.push(collision);
    }
    let place = |each: &Diagnostic| {
        (each.location.clone(), each.event.clone(), each.path.clone(), each.rule)
    };
    problems.sort_by_cached_key(place);
    problems.dedup_by_key(|problem| place(problem));
    Ok(Found { events, problems, absent })
}

struct EventReader<'a> {
    compiled: &'a Compiled,
    sources: &'a Arc<Sources>,
    captured: &'a Captured,
    tracker: ExportTracker<'a>,
    events: Vec<Event>,
    problems: Vec<Diagnostic>,
}

impl EventReader<'_> {
    fn read(&mut self, binary: &Arc<TestBinary>) -> Result<()> {
        let exports = Session::exports(binary)?;
        if exports.is_empty() {
            return Ok(());
        }
        let declarations: Vec<_> =
            exports.iter().map(|export| self.tracker.record(binary, &export.origin)).collect();
        let cache = Cache::of(&binary.executable, &exports, self.captured);
        let results = match cache.as_ref().and_then(Cache::load) {
            Some(results) => results,
            None => {
                let results = self.examine(binary, &exports, &declarations)?;
                cache.inspect(|cache| cache.store(&results));
                results
            }
        };
        let all = exports.iter().zip(declarations).zip(results).enumerate();
        for (position, ((export, declaration), examined)) in all {
            if let Some((declaration, examined)) = declaration.zip(examined) {
                self.add(binary, position, export, declaration, examined);
            }
        }
        Ok(())
    }

    /// Runs the binary a second time, which also shows whether its schemas come out the same.
    fn examine(
        &self,
        binary: &TestBinary,
        exports: &[Export],
        declarations: &[Option<Declaration>],
    ) -> Result<cache::Results> {
        let Self { sources, captured, .. } = *self;
        let all: Vec<_> = exports.iter().zip(declarations).collect();
        // Code that hangs may do so in every event, so the first failure ends the run.
        let failure = OnceLock::new();
        let results = batch::in_parallel(&all, |batch| {
            let mut cursor = Cursor::new(batch.iter().map(|(export, _)| built(binary, export)));
            let examine = |&(export, declaration): &(_, &Option<Declaration>)| {
                let Some(declaration) = declaration else { return Ok(None) };
                let (session, again) = cursor.go_to(&built(binary, export))?;
                let hints = event::hints(sources, declaration.definition);
                let captured = captured::parsed(captured.of(&export.id()));
                let mut subject = Subject::new(export, session, &*hints, &captured);
                let faults = identity::faults(export, &subject.draft);
                if !faults.is_empty() {
                    return Ok(Some(Examined::without_asking(subject.draft, faults)));
                }
                subject.second_run = (again != *export).then(|| Draft::new(&again).schema);
                outbox_probe::examine(subject)
                    .map(Some)
                    .with_context(|| format!("cannot check {}", export.id()))
            };
            let results = batch.iter().take_while(|_| failure.get().is_none()).map(examine);
            results.filter_map(|result| result.map_err(|error| failure.set(error)).ok()).collect()
        });
        failure.into_inner().map_or(Ok(results), Err)
    }

    fn add(
        &mut self,
        binary: &Arc<TestBinary>,
        position: usize,
        export: &Export,
        Declaration { location, definition }: Declaration,
        Examined { schema, always_written, faults, untried, clues }: Examined,
    ) {
        let event = Event {
            contract: contract(export, schema),

            location: location.clone(),
            binary: Arc::clone(binary),
            position,
            origin: export.origin.clone(),
            always_written,
            clues,
            untried: Untried::of(
                untried,
                definition.map(|it| self.sources.definition(it)),
                &location.file,
                self.compiled,
            ),
            captured: self.captured.of(&export.id()).to_vec(),
            definition,
            sources: Arc::clone(self.sources),
        };
        let parts = definition
            .map(|index| self.sources.definition(index).test_dependent_parts(&binary.features));
        for location in parts.into_iter().flatten() {
            let message = "it has a part that depends on `cfg(test)`; its schema is read from a \
                             test build, so it would not be the one in production";
            let help = "remove the `cfg`, or keep the field off the wire with `#[serde(skip)]`";
            let problem = Diagnostic::error(Rule::TestDependentShape, message, help);
            self.problems.push(event.place(problem).at(location));
        }
        self.problems.extend(faults.into_iter().map(|fault| event.place(fault)));
        self.events.push(event);
    }
}

fn built<'a>(binary: &'a TestBinary, export: &'a Export) -> BuiltEvent<'a> {
    BuiltEvent { binary, origin: &export.origin, id: export.id() }
}

fn contract(export: &Export, schema: serde_json::Value) -> Contract {
    Contract {
        name: export.name.clone(),
        version: export.version,
        meta: Meta {
            aggregate: export.aggregate.clone(),
            key: export.key.clone(),
            topic: export.topic.clone(),
            envelope: export.envelope.clone(),
            kind: export.kind,
            sequence: export.sequence.clone(),
            semver: semver::Version::new(export.version.into(), 0, 0),
            deprecated: export.deprecated.clone(),
            retired: false,
            removed: Vec::new(),
        },
        schema,
    }
}
