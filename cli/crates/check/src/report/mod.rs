//! What `check`, `generate`, `diff` and `consumers` found, and the formats that it is printed in.

mod condense;
mod finding;
mod github;
mod gitlab;
mod human;
mod json;
mod junit;
mod markdown;
mod wording;

use std::path::{Path, PathBuf};

use outbox_compare::{Mode, Verdict};
use outbox_diagnostics::{Location, Severity, printable};
use outbox_store::files;
use serde::Serialize;

pub use self::finding::{Affected, Finding, Included, Waived};
use crate::baseline::Repository;

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub enum Format {
    /// Diagnostics like the Rust compiler's
    #[default]
    Human,
    /// One JSON object that lists every contract
    Json,
    /// GitHub Actions annotations
    Github,
    /// A GitLab Code Quality report
    Gitlab,
    /// JUnit XML, with a test case for each contract
    Junit,
    /// A pull-request comment
    Markdown,
}

#[derive(Clone, Debug)]
pub struct Report {
    /// Paths are printed from here: the repository's root, or else the project's.
    pub root: PathBuf,
    /// What the contracts were compared with, in words.
    pub baseline: String,
    pub mode: Mode,
    /// How many manifests were checked, in a report that is about them alone.
    pub manifests: Option<usize>,
    /// `None` in a report that involves no code.
    pub cross_reading: Option<CrossReadingStatus>,
    pub contracts: Vec<Judgement>,
    /// Findings about no contract in particular, such as an unused waiver.
    pub findings: Vec<Finding>,
}

/// Whether the released code and the new code have read each other's messages.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "status", rename_all = "kebab-case")]
pub enum CrossReadingStatus {
    Done,
    NotNeeded { reason: &'static str },
    NotDone { reason: String },
}

/// How one contract fares against the baseline.
#[derive(Clone, Debug)]
pub struct Judgement {
    pub name: String,
    /// `None` for a schema that is not a published contract.
    pub version: Option<u32>,
    /// The revision that the contract has, or needs.
    pub semver: Option<semver::Version>,
    pub file: PathBuf,
    pub status: Status,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Not in the baseline, and so free to change.
    New,
    Released,
    Deprecated,
    Retired,
    /// Gone from the code without being retired.
    Removed,
    /// In a package that the selection flags left out.
    Unchecked,
}

impl Report {
    /// An empty report on the project in the folder `project`.
    pub(crate) fn new(project: &Path, baseline: String, mode: Mode) -> Self {
        let project = files::resolved(project);
        let root = Repository::holding(&project).map_or(project, |it| it.root().to_owned());
        let (contracts, findings) = (Vec::new(), Vec::new());
        Self { root, baseline, mode, manifests: None, cross_reading: None, contracts, findings }
    }

    pub fn fails(&self) -> bool {
        self.headlined().iter().any(|(_, finding)| finding.is_error())
    }

    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Human => human::render(self),
            Format::Json => json::render(self),
            Format::Github => github::render(self),
            Format::Gitlab => gitlab::render(self),
            Format::Junit => junit::render(self),
            Format::Markdown => markdown::render(self),
        }
    }

    /// The findings for people, with no summary after them.
    pub fn diagnostics(&self) -> String {
        human::diagnostics(self)
    }

    /// Every finding with its headline, the most severe first.
    fn headlined(&self) -> Vec<(String, &Finding)> {
        let of_contracts = self.contracts.iter().flat_map(|contract| {
            contract.findings.iter().map(|finding| (contract.headline(finding), finding))
        });
        let general = self.findings.iter().map(|finding| (finding.headline(), finding));
        let mut findings: Vec<_> = of_contracts.chain(general).collect();
        findings.sort_by_key(|(_, finding)| finding.severity);
        findings
    }

    /// Such as "3 contracts against 1a2b3c4d5e (the last commit): 2 same, 1 breaking; 1 error".
    fn summary(&self) -> String {
        let labels =
            ["same", "new", "additive", "waived", "breaking", "undecided", "retired", "unchecked"];
        let tally = labels.into_iter().filter_map(|label| {
            let count = self.contracts.iter().filter(|contract| contract.label() == label).count();
            (count > 0).then(|| format!("{count} {label}"))
        });
        let levels = [(Severity::Error, "error"), (Severity::Warning, "warning")].into_iter();
        let told = condense::by_cause(self);
        let count = |level| told.iter().filter(|(_, finding)| finding.severity == level).count();
        let faults = levels.map(|(level, noun)| (count(level), noun));
        let faults = faults.filter(|(count, _)| *count > 0).map(|(n, noun)| counted(n, noun));

        let subject = match self.manifests {
            Some(manifests) => counted(manifests, "manifest"),
            None => counted(self.contracts.len(), "contract"),
        };
        // A pass in one direction must not read like a pass in both.
        let mode = (self.mode != Mode::Full).then(|| format!(", {} only", self.mode));
        let mut summary =
            format!("{subject} against {}{}", self.baseline, mode.unwrap_or_default());
        for (lead, parts) in [(": ", tally.collect::<Vec<_>>()), ("; ", faults.collect())] {
            if !parts.is_empty() {
                summary = summary + lead + &parts.join(", ");
            }
        }
        printable(&summary)
    }

    /// The path from the root, with `/` on every system.
    pub(crate) fn path(&self, file: &Path) -> String {
        let path = file.strip_prefix(&self.root).unwrap_or(file).to_string_lossy();
        path.replace(std::path::MAIN_SEPARATOR, "/")
    }

    fn place(&self, location: &Location) -> String {
        printable(&format!("{}:{}", self.path(&location.file), location.line))
    }
}

impl Judgement {
    /// The gravest among its findings. A waiver does not change it.
    pub fn verdict(&self) -> Verdict {
        self.findings.iter().map(|finding| finding.verdict).max().unwrap_or(Verdict::Same)
    }

    fn title(&self) -> String {
        let version = self.version.map(|version| format!(" v{version}")).unwrap_or_default();
        printable(&format!("{}{version}", self.name))
    }

    fn headline(&self, finding: &Finding) -> String {
        finding.headline_under(&self.title())
    }

    /// The verdict, or why there was nothing to compare.
    fn label(&self) -> &'static str {
        let fails = self.findings.iter().any(|finding| finding.is_break() && finding.is_error());
        match (self.status, self.verdict()) {
            (Status::New, _) => "new",
            (Status::Unchecked, _) => "unchecked",
            (Status::Retired, Verdict::Same) => "retired",
            (_, Verdict::Same) => "same",
            (_, Verdict::Additive) => "additive",
            _ if !fails => "waived",
            (_, Verdict::Breaking) => "breaking",
            (_, Verdict::Undecided) => "undecided",
        }
    }
}

/// Such as "1 error" or "2 errors".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The stream that strips colour from stdout would also drop a raw DEL.
fn pretty_json(value: &impl Serialize) -> String {
    let text = serde_json::to_string_pretty(value).expect("a report has only string keys");
    text.replace('\u{7f}', "\\u007f") + "\n"
}
