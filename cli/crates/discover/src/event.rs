//! An event that the code declares.

use std::sync::Arc;

use outbox_compare::Path;
use outbox_diagnostics::{Diagnostic, Location};
use outbox_probe::{AlwaysWritten, Clues, NoSources, Origin, SourceHints};
use outbox_store::contract::Contract;

use crate::batch::BuiltEvent;
use crate::cargo::TestBinary;
use crate::source::{Reached, Sources};
use crate::untried::Untried;

pub struct Event {
    /// Its `semver` is `<version>.0.0`: the revision depends on the baseline.
    pub contract: Contract,
    /// Where the struct is declared, from the workspace's root.
    pub location: Location,
    /// The test binary that exports it.
    pub(crate) binary: Arc<TestBinary>,
    /// Its place among that binary's events.
    pub(crate) position: usize,
    pub(crate) origin: Origin,
    pub(crate) always_written: AlwaysWritten,
    pub(crate) clues: Clues,
    /// `None` if every field accepts a sample.
    pub untried: Option<Untried>,
    /// The text of each payload that the user captured.
    pub(crate) captured: Vec<String>,
    pub(crate) definition: Option<usize>,
    pub(crate) sources: Arc<Sources>,
}

impl Event {
    /// The field at `path` in the payload, or else the nearest thing that holds it.
    pub fn locate(&self, path: &Path) -> Location {
        match self.definition {
            Some(index) => self.sources.definition(index).locate(&self.contract.in_body(path)),
            None => self.location.clone(),
        }
    }

    /// Where the type is defined that the schema calls `name` at `path`, if the sources show it.
    pub fn locate_type(&self, path: &Path, name: &str) -> Option<Location> {
        self.sources.definition(self.definition?).locate_type(&self.contract.in_body(path), name)
    }

    /// The name and place of the type that has the field at `path`, unless that is the event.
    pub fn owner_of(&self, path: &Path) -> Option<(String, Location)> {
        self.sources.definition(self.definition?).owner_of(&self.contract.in_body(path))
    }

    /// The contract, with what `released` promises and the writer still does, even where the
    /// reader no longer needs it.
    pub fn contract_after(&self, released: &Contract) -> Contract {
        let (schema, written) = (&self.contract.schema, &self.always_written);
        let schema = outbox_probe::keep_released(schema, written, &released.schema);
        Contract { schema, ..self.contract.clone() }
    }

    /// The workspace's code that it can reach, as far as the sources show.
    pub fn code(&self) -> Reached {
        let reached = self.definition.map(|index| self.sources.definition(index).code());
        let mut reached = reached.unwrap_or_default();
        reached.files.insert(self.location.file.clone());
        reached
    }

    pub(crate) fn built(&self) -> BuiltEvent<'_> {
        BuiltEvent { binary: &self.binary, origin: &self.origin, id: self.contract.id() }
    }

    pub(crate) fn hints(&self) -> Box<dyn SourceHints + '_> {
        hints(&self.sources, self.definition)
    }

    /// Marks the diagnostic as this event's, at the line of its path.
    pub fn place(&self, diagnostic: Diagnostic) -> Diagnostic {
        let location = self.locate(&diagnostic.path);
        diagnostic.about(&self.contract.name, self.contract.version).at(location)
    }
}

pub(crate) fn hints(sources: &Sources, definition: Option<usize>) -> Box<dyn SourceHints + '_> {
    match definition {
        Some(index) => Box::new(sources.definition(index)),
        None => Box::new(NoSources),
    }
}
