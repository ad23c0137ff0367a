//! From the structs in a Cargo workspace to their contracts.
//!
//! Cargo builds each target's tests while `source` reads the code. Each event's export test then
//! gives its raw schemas (`session`), which `outbox-probe` joins and tries against the real
//! types. `census` names the events that the sources declare and no test exported.

mod cache;
mod captured;
mod cargo;
mod census;
mod cross;
mod event;
mod identity;
mod selection;
mod session;
mod source;
mod workspace;

use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result, anyhow};
use cache::Cache;
use captured::Captured;
pub use cargo::TestBinary;
use census::{Absent, Census, Declaration};
pub use cross::{cross_read, refused_payloads};
pub use event::Event;
use outbox_diagnostics::{Diagnostic, Rule};
use outbox_probe::{Draft, Examined, Export, Subject};
pub use selection::Selection;
use session::Session;
use source::Sources;
use workspace::Workspace;

use outbox_store::contract::{Contract, Meta};

/// The parser recurses as deeply as the code nests.
const SCAN_STACK_BYTES: usize = 256 << 20;

pub struct Discovery {
    pub workspace_root: PathBuf,
    /// Sorted by name and version. No two share both.
    pub events: Vec<Event>,
    pub problems: Vec<Diagnostic>,
    /// False if the sources declare events that are not in `events`, or may.
    pub is_complete: bool,
    absent: Absent,
}

impl Discovery {
    /// Whether an event that is not in `events` may still exist: in a package that was not
    /// selected, or behind something that kept it from being exported.
    pub fn may_be_elsewhere(&self, name: &str, version: u32) -> bool {
        self.absent.has_unnamed || self.absent.events.contains(&(name.to_owned(), version))
    }
}

/// Builds the selected packages, with Cargo's progress and errors on stderr, and reads their events.
pub fn discover(selection: &Selection) -> Result<Discovery> {
    let workspace = Workspace::load(selection)?;
    let captured = match &selection.captured_payloads {
        Some(folder) => Captured::read(&workspace.root.join(folder))?,
        None => Captured::default(),
    };
    let (binaries, sources) = thread::scope(|scope| -> Result<_> {
        let scan = thread::Builder::new().stack_size(SCAN_STACK_BYTES);
        let scan = scan.spawn_scoped(scope, || source::scan(&workspace))?;
        let binaries = cargo::build(&workspace, selection)?;
        Ok((binaries, scan.join().map_err(|_| anyhow!("cannot read the sources"))?))
    })?;

    let sources = Arc::new(sources);
    let mut reader = Reader {
        workspace: &workspace,
        sources: &sources,
        captured: &captured,
        census: Census::new(&workspace, &sources),
        events: Vec::new(),
        problems: Vec::new(),
    };
    for binary in binaries.into_iter().map(Arc::new) {
        let package = workspace.package_of(binary.target);
        if package.is_selected && reader.census.can_run(binary.target) {
            reader
                .read(&binary)
                .with_context(|| format!("cannot read the events of {}", package.name))?;
        }
    }

    let Reader { census, mut events, mut problems, .. } = reader;
    let mut absent = census.finish(&mut problems);
    events.sort_by_cached_key(|each| {
        (each.contract.name.clone(), each.contract.version, each.location.clone())
    });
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
    let is_complete = !absent.has_unnamed && absent.events.is_empty();
    Ok(Discovery { workspace_root: workspace.root.clone(), events, problems, is_complete, absent })
}

struct Reader<'a> {
    workspace: &'a Workspace,
    sources: &'a Arc<Sources>,
    captured: &'a Captured,
    census: Census<'a>,
    events: Vec<Event>,
    problems: Vec<Diagnostic>,
}

impl Reader<'_> {
    fn read(&mut self, binary: &Arc<TestBinary>) -> Result<()> {
        let exports = Session::exports(binary)?;
        if exports.is_empty() {
            return Ok(());
        }
        let declarations: Vec<_> =
            exports.iter().map(|export| self.census.record(binary, &export.origin)).collect();
        let cache = Cache::of(&binary.executable, &exports, self.captured);
        let results = match cache.as_ref().and_then(Cache::load) {
            Some(results) => results,
            None => {
                let results = self.examine(binary, &exports, &declarations)?;
                cache.inspect(|cache| cache.store(&results));
                results
            }
        };
        for ((export, declaration), examined) in exports.iter().zip(declarations).zip(results) {
            if let Some((declaration, examined)) = declaration.zip(examined) {
                self.add(binary, export, declaration, examined);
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
        let mut session = Session::start(binary)?;
        let examine = |(export, declaration): (&Export, &Option<Declaration>)| {
            let again = session.next_event()?.context("the second run exported fewer events")?;
            let Some(declaration) = declaration else { return Ok(None) };
            let draft = Draft::new(export);
            let faults = identity::faults(export, &draft.schema, &draft.clashes);
            if !faults.is_empty() {
                let (schema, always_written) = draft.publish();
                return Ok(Some(Examined { schema, always_written, faults }));
            }
            let subject = Subject {
                draft,
                second_run: (again != *export).then(|| Draft::new(&again).schema),
                code: &mut session,
                hints: &*event::hints(self.sources, declaration.definition),
                captured: &captured::parsed(self.captured.of(&export.name, export.version)),
            };
            outbox_probe::examine(subject)
                .map(Some)
                .with_context(|| format!("cannot check {} v{}", export.name, export.version))
        };
        exports.iter().zip(declarations).map(examine).collect()
    }

    fn add(
        &mut self,
        binary: &Arc<TestBinary>,
        export: &Export,
        Declaration { location, definition }: Declaration,
        Examined { schema, always_written, faults }: Examined,
    ) {
        let event = Event {
            contract: contract(export, schema),
            package: self.workspace.package_of(binary.target).name.clone(),
            location,
            binary: Arc::clone(binary),
            origin: export.origin.clone(),
            always_written,
            captured: self.captured.of(&export.name, export.version).to_vec(),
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

fn contract(export: &Export, schema: serde_json::Value) -> Contract {
    Contract {
        name: export.name.clone(),
        version: export.version,
        meta: Meta {
            aggregate: export.aggregate.clone(),
            key: export.key.clone(),
            topic: export.topic.clone(),
            kind: export.kind,
            sequence: export.sequence.clone(),
            semver: semver::Version::new(export.version.into(), 0, 0),
            deprecated: export.deprecated.clone(),
            retired: false,
        },
        schema,
    }
}
