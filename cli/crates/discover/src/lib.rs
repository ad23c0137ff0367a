//! From the structs in a Cargo workspace to their contracts.
//!
//! 1. `compiled`: Cargo builds each target's tests, while `source` reads the code.
//! 2. `reader`: each event's export test gives its raw schemas through a `session`, and
//!    `outbox-probe` joins them and tries them against the real types.
//! 3. `unexported` names the events that the sources declare and no test exported.
//!
//! `released` takes the same steps on an earlier commit, and `cross` runs both builds side by side.

mod batch;
mod cache;
mod captured;
mod cargo;
mod command;
mod compiled;
mod cross;
mod event;
mod features;
mod identity;
mod inputs;
mod present;
mod reader;
mod released;
mod request;
mod selection;
mod session;
mod source;
mod specs;
mod transcript;
mod unexported;
mod untried;
mod workspace;

use std::path::PathBuf;

use anyhow::Result;
use captured::Captured;
pub use cross::{as_written, changed_dependencies, cross_read, refused_payloads};
pub use event::Event;
pub use inputs::Inputs;
use outbox_diagnostics::Diagnostic;
use outbox_store::contract::Id;
pub use present::PresentBuild;
use reader::Found;
pub use released::{Exported, ReleasedBuild, ReleasedSource, wrap_rustc};
pub use selection::Selection;
pub use source::{Reached, items_in, names_may_differ};
pub use transcript::{Runs, transcripts};
use unexported::Absent;

pub struct Discovery {
    pub workspace_root: PathBuf,
    /// Sorted by name and version. No two share both.
    pub events: Vec<Event>,
    pub problems: Vec<Diagnostic>,
    /// False if the sources declare events that are not in `events`, or may.
    pub is_complete: bool,
    pub build: PresentBuild,
    absent: Absent,
}

impl Discovery {
    /// Whether an event that is not in `events` may still exist: in a package that was not
    /// selected, or behind something that kept it from being exported.
    pub fn may_be_elsewhere(&self, id: &Id) -> bool {
        self.absent.may_include(id)
    }
}

/// Builds the selected packages, with Cargo's progress and errors on stderr, and reads their events.
pub fn discover(selection: &Selection) -> Result<Discovery> {
    let compiled = compiled::compile(selection)?;
    let workspace_root = compiled.workspace.root.clone();
    let captured = match &selection.captured_payloads {
        Some(folder) => Captured::read(&workspace_root.join(folder))?,
        None => Captured::default(),
    };
    let Found { events, mut problems, absent } = reader::read_events(&compiled, &captured)?;
    problems.extend(compiled.build.warning.clone());
    problems.extend(captured.without_event(&events, &absent));
    let is_complete = !absent.has_unnamed && absent.events.is_empty();
    let build = PresentBuild::new(selection, &compiled.workspace, compiled.build);
    Ok(Discovery { workspace_root, events, problems, is_complete, build, absent })
}

/// The root of the workspace that holds this manifest, or else the current folder.
pub fn workspace_root(manifest_path: Option<PathBuf>) -> Result<PathBuf> {
    let selection = Selection { manifest_path, ..Selection::default() };
    Ok(command::metadata(&selection)?.workspace_root.into())
}
