//! What the baseline's own code says about the new code, or why it was not asked.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use outbox_compare::{Side, Verdict};
use outbox_diagnostics::{Diagnostic, Location, Rule, abridged};
use outbox_discover::{Discovery, Event, Inputs, ReleasedBuild, ReleasedSource};
use outbox_probe::{Break, CrossReading};
use outbox_store::contract::Id;
use outbox_store::files;
use serde_json::Value;

use crate::baseline::{self, Baseline, Origin, Repository};
use crate::changed_events::Change;
use crate::digests::Digests;
use crate::fingerprint::digest;
use crate::report::{CrossReadingStatus, Finding, counted};

/// How many events or files a message names.
const MAX_NAMES: usize = 5;

/// The code of a release, as far as this check has asked it.
pub struct ReleasedCode {
    pub status: CrossReadingStatus,
    /// What kept cross-reading from looking at everything.
    pub findings: Vec<Finding>,
    build: Option<ReleasedBuild>,
    knowledge: BTreeMap<Id, Knowledge>,
    /// A line of help for each feature that may have changed the wire since.
    changed_features: Vec<String>,
}

enum Knowledge {
    /// The event behaves as it was released.
    Unchanged,
    Read(CrossReading),
}

/// What is needed to ask the released code.
pub struct CrossReader<'a> {
    pub discovery: &'a Discovery,
    pub baseline: &'a Baseline,
    pub inputs: &'a Inputs,
    pub digests_folder: &'a Path,
    /// Whether it is an error that git does not keep the release.
    pub is_required: bool,
    pub progress: &'a dyn Fn(&str),
}

impl CrossReader<'_> {
    /// Builds the baseline if an event may have changed, and cross-reads those that may have.
    pub fn run(&self, digests: &mut Digests) -> Result<ReleasedCode> {
        let is_released = |event: &&Event| {
            self.baseline.contracts.get(&event.contract.id()).is_some_and(|it| !it.meta.retired)
        };
        let events: Vec<&Event> = self.discovery.events.iter().filter(is_released).collect();
        let (repository, commit) = match &self.baseline.origin {
            _ if events.is_empty() => {
                return Ok(ReleasedCode::not_needed("no event of the code is released"));
            }
            Origin::Commit(repository, commit) => (repository, &*commit.id),
            _ => return Ok(self.outside_git()),
        };
        let mut code = ReleasedCode::not_needed("the code is the baseline's");
        code.knowledge.extend(events.iter().map(|it| (it.contract.id(), Knowledge::Unchanged)));
        let files = repository.changed_since(commit, &|file| self.inputs.include(file))?;
        let not_in_git = self.inputs.not_in(repository.root(), &repository.ignored()?);
        if files.is_empty() && not_in_git.is_empty() {
            return Ok(code);
        }
        let (contracts, digests_folder) = (&self.baseline.contracts, self.digests_folder);
        let workspace = &files::resolved(&self.discovery.workspace_root);
        let change = Change { repository, commit, contracts, digests_folder, workspace, files };
        let changed = change.events(&events, digests)?;
        let events = changed.all();
        if events.is_empty() {
            code.status = CrossReadingStatus::NotNeeded { reason: "no event has changed" };
            return Ok(code);
        }

        let failure = self.cross_read(&events, repository, commit, &mut code);
        if !not_in_git.is_empty() && code.build.is_some() {
            let names = listed(not_in_git.iter().map(|it| format!("`{}`", it.display())));
            let message = format!("both sides were built with today's {names}");
            code.findings.push(self.finding(Rule::InputNotReleased, message));
        }
        let Some(reason) = failure else { return Ok(code) };
        let is_unread = |id: &Id| !code.knowledge.contains_key(id);
        let unread = events.iter().map(|event| event.contract.id()).filter(is_unread);
        let names = listed(unread.map(|id| id.to_string()));
        let message =
            format!("{names} may have changed, and only the schemas were compared: {reason}");
        let mut finding =
            self.finding(Rule::NotCrossRead, message).with_verdict(Verdict::Undecided);
        finding.fingerprint = Some(changed.fingerprint(contracts, is_unread, digests));
        // A stored waiver may name the baseline's commit.
        finding.aliases.push(vec![digest(&[Rule::NotCrossRead.id(), commit])]);
        code.findings.push(finding);
        code.status = CrossReadingStatus::NotDone { reason };
        Ok(code)
    }

    /// Working without git is allowed, so this is only a note unless cross-reading is required.
    fn outside_git(&self) -> ReleasedCode {
        let reason = "git does not keep the release".to_owned();
        let message = format!("only the schemas were compared, without cross-reading: {reason}");
        let mut code = ReleasedCode::new(CrossReadingStatus::NotDone { reason });
        if self.is_required {
            let mut finding = self.finding(Rule::NotCrossRead, message);
            finding.help = vec!["commit the schemas and the code to git".to_owned()];
            code.findings.push(finding);
        } else {
            (self.progress)(&format!("Note: {message}."));
        }
        code
    }

    /// Returns why some of `events` were not read.
    fn cross_read(
        &self,
        events: &[&Event],
        repository: &Repository,
        commit: &str,
        code: &mut ReleasedCode,
    ) -> Option<String> {
        for event in events {
            code.knowledge.remove(&event.contract.id());
        }
        let build = match self.build(repository, commit) {
            Ok(build) => build,
            Err(error) => return Some(format!("cannot use the code of {commit:.10}: {error:#}")),
        };
        let count = counted(events.len(), "event");
        (self.progress)(&format!("Cross-reading {count} with {commit:.10}."));
        for (feature, is_on) in self.discovery.build.changed_features(&build) {
            let (now, then) = if is_on { ("on", "off") } else { ("off", "on") };
            code.changed_features.push(format!(
                "a likely cause is the Cargo feature `{feature}`, which is {now} now and was {then} \
                 in the release; `cargo tree --workspace -e features` shows what turns it on"
            ));
        }
        let mut failures = Vec::new();
        for (id, reading) in outbox_discover::cross_read(events, &build) {
            match reading {
                Ok(reading) => _ = code.knowledge.insert(id, Knowledge::Read(reading)),
                Err(error) => failures.push(format!("{id}: {error:#}")),
            }
        }
        (code.status, code.build) = (CrossReadingStatus::Done, Some(build));
        (!failures.is_empty()).then(|| failures.join("; "))
    }

    fn build(&self, repository: &Repository, commit: &str) -> Result<ReleasedBuild> {
        let root = files::resolved(&self.discovery.workspace_root);
        let workspace = root.strip_prefix(repository.root()).ok();
        let workspace = workspace.context("the workspace is outside the schemas' repository")?;
        self.discovery.build.build_released(&ReleasedSource {
            commit,
            repository: repository.root(),
            workspace: &former_workspace(repository, commit, workspace)?,
            export: &|tree, may_fetch| baseline::export(repository, commit, tree, may_fetch),
            progress: self.progress,
        })
    }

    fn finding(&self, rule: Rule, message: String) -> Finding {
        let manifest = files::resolved(&self.discovery.workspace_root).join("Cargo.toml");
        Finding::of(rule, message, Location::top(manifest))
    }
}

impl ReleasedCode {
    pub fn not_needed(reason: &'static str) -> Self {
        Self::new(CrossReadingStatus::NotNeeded { reason })
    }

    fn new(status: CrossReadingStatus) -> Self {
        Self {
            status,
            findings: Vec::new(),
            build: None,
            knowledge: BTreeMap::new(),
            changed_features: Vec::new(),
        }
    }

    pub fn breaks(&self, id: &Id) -> &[Break] {
        self.reading(id).map_or(&[], |reading| &reading.breaks)
    }

    /// The event's fields that accept no sample, if its code may differ from the release's.
    pub fn untried(&self, id: &Id) -> &[Diagnostic] {
        self.reading(id).map_or(&[], |reading| &reading.untried)
    }

    /// For an event with untried fields, the versions and features that were added, and those removed.
    pub fn changed_dependencies(&self, event: &Event) -> [Vec<String>; 2] {
        let changed = |build| outbox_discover::changed_dependencies(event, build);
        self.build.as_ref().map(changed).unwrap_or_default()
    }

    /// What a side's code writes after it has read each payload. `None` if it cannot be run.
    pub fn as_written(
        &self,
        event: &Event,
        side: Side,
        payloads: &[&Value],
    ) -> Option<Vec<Option<Value>>> {
        let released = if side == Side::Old { Some(self.build.as_ref()?) } else { None };
        outbox_discover::as_written(event, released, payloads).ok()
    }

    fn reading(&self, id: &Id) -> Option<&CrossReading> {
        let Knowledge::Read(reading) = self.knowledge.get(id)? else { return None };
        Some(reading)
    }

    /// Whether the released code of the event has this fault too, as far as is known.
    pub fn has_fault(&self, id: &Id, fault: &Diagnostic) -> bool {
        let is_it = |known: &Diagnostic| {
            known.rule == fault.rule && known.path.to_string() == fault.path.to_string()
        };
        self.knowledge.get(id).is_some_and(|knowledge| match knowledge {
            Knowledge::Unchanged => true,
            Knowledge::Read(reading) => reading.released_faults.iter().any(is_it),
        })
    }

    pub fn has_other_features(&self) -> bool {
        !self.changed_features.is_empty()
    }

    /// Adds the features that changed to the help of a finding that they can cause.
    pub fn suggest_features(&self, finding: &mut Finding) {
        const CAUSED: [Rule; 6] = [
            Rule::SchemaMismatch,
            Rule::UnreadablePayload,
            Rule::LostOnReading,
            Rule::MessageRefused,
            Rule::ValueChanged,
            Rule::TypeChanged,
        ];
        if finding.fails_unless_waived() && CAUSED.contains(&finding.rule) {
            finding.help.splice(0..0, self.changed_features.iter().cloned());
        }
    }
}

/// Where the workspace was in `commit`. If it has moved, its outermost manifest is gone from there.
fn former_workspace(repository: &Repository, commit: &str, now: &Path) -> Result<PathBuf> {
    if repository.text(commit, &repository.root().join(now).join("Cargo.toml"))?.is_some() {
        return Ok(now.to_owned());
    }
    let gone = repository.deleted_since(commit, "**/Cargo.toml")?;
    let folders = gone.iter().filter_map(|manifest| Path::new(&manifest.path).parent());
    Ok(folders.min_by_key(|folder| folder.components().count()).unwrap_or(now).to_owned())
}

fn listed(names: impl Iterator<Item = String>) -> String {
    abridged(names, MAX_NAMES).join(", ")
}
