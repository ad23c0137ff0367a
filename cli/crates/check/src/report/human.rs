//! `--format human`: diagnostics as rustc prints them. Colour is always written here, and the
//! output stream strips it for a pipe or under `NO_COLOR`.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::renderer::{DEFAULT_ERROR_STYLE, DEFAULT_NOTE_STYLE};
use annotate_snippets::{AnnotationKind, Element, Group, Origin, Renderer, Snippet};

use super::condense::condensed;
use super::{Finding, Location, Report, Severity, printable};
use outbox_store::files;

pub fn render(report: &Report) -> String {
    let (style, word) = if report.fails() {
        (DEFAULT_ERROR_STYLE, "Failed")
    } else {
        (DEFAULT_NOTE_STYLE, "Passed")
    };
    format!("{}{style}{word}{style:#}: {}\n", diagnostics(report), report.summary())
}

pub fn diagnostics(report: &Report) -> String {
    let renderer = Renderer::styled();
    let findings = condensed(report);
    let mut sources = Sources::default();
    let mut text = String::new();
    for (headline, finding) in &findings {
        let title = level(finding).primary_title(headline.as_str()).id(finding.rule.id());
        let is_brief = finding.details().is_empty()
            && (finding.severity == Severity::Note || finding.location.is_none());
        let mut group = Group::with_title(title);
        if !is_brief {
            group = group.element(sources.quote(report, finding.location()));
        }
        let details = finding.details().into_iter();
        let group = group.elements(details.map(|(label, detail)| {
            annotate_snippets::Level::NOTE.with_name(label).message(detail)
        }));
        if !is_brief && !text.is_empty() && !text.ends_with("\n\n") {
            text.push('\n');
        }
        text += &renderer.render(&[group]);
        text += if is_brief { "\n" } else { "\n\n" };
    }
    text
}

fn level(finding: &Finding) -> annotate_snippets::Level<'static> {
    match finding.severity {
        Severity::Error => annotate_snippets::Level::ERROR,
        Severity::Warning => annotate_snippets::Level::WARNING,
        Severity::Note => annotate_snippets::Level::NOTE,
    }
}

/// The lines of each Rust file that a finding points into, read once.
#[derive(Default)]
struct Sources<'a>(HashMap<&'a Path, Vec<String>>);

impl<'a> Sources<'a> {
    /// Only Rust is quoted: a line of `outbox.toml` could hold a secret.
    fn quote(&mut self, report: &Report, location: &'a Location) -> Element<'static> {
        let Location { file, line } = location;
        let lines = self.0.entry(file).or_insert_with(|| {
            let is_rust = file.extension().is_some_and(|extension| extension == "rs");
            let text = is_rust.then(|| files::read_text(file).ok()).flatten();
            text.unwrap_or_default().lines().map(str::to_owned).collect()
        });
        let path = printable(&from_here(report, file));
        match lines.get(line.wrapping_sub(1)).filter(|text| !text.trim().is_empty()) {
            Some(text) => Snippet::source(text.clone())
                .path(path)
                .line_start(*line)
                .annotation(AnnotationKind::Primary.span(code_in(text)))
                .into(),
            None => Origin::path(path).line(*line).into(),
        }
    }
}

/// A path that the terminal can open from the current folder.
fn from_here(report: &Report, file: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_else(|_| report.root.clone());
    file.strip_prefix(here).unwrap_or(file).display().to_string()
}

/// The part of a line to underline.
fn code_in(line: &str) -> Range<usize> {
    let start = line.len() - line.trim_start().len();
    start..line.trim_end().trim_end_matches([',', '{']).trim_end().len().max(start)
}
