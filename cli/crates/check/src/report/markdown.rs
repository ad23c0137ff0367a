//! `--format markdown`: a comment for a pull request, or a job's summary.

use std::collections::BTreeSet;
use std::fmt::Write;

use outbox_diagnostics::abridged;

use super::condense::condensed;
use super::{Finding, Judgement, Report, Severity, counted, printable};

/// GitHub refuses a comment of more than 65,536 characters.
const MAX_BYTES: usize = 60_000;
/// So that one example cannot crowd out the findings after it.
const MAX_SECTION_BYTES: usize = 8_000;
const MAX_ROWS: usize = 50;
const MAX_CONSUMERS_IN_ROW: usize = 10;

pub fn render(report: &Report) -> String {
    let outcome = if report.fails() { "failed" } else { "passed" };
    let mut page = format!("## Event contracts: {outcome}\n\n{}\n", prose(&report.summary()));
    table(&mut page, report);
    let findings = condensed(report);
    for (shown, (headline, finding)) in findings.iter().enumerate() {
        let mut part = section(report, headline, finding);
        if part.len() > MAX_SECTION_BYTES {
            part = section(report, headline, &finding.without_example());
        }
        if page.len() + part.len() > MAX_BYTES {
            let rest = counted(findings.len() - shown, "more finding");
            let _ = writeln!(page, "\n{rest} did not fit. Run the check to see them all.");
            break;
        }
        page += &part;
    }
    page
}

/// A row for each contract that there is something to say about, failing ones first.
fn table(page: &mut String, report: &Report) {
    let mut rows: Vec<&Judgement> =
        report.contracts.iter().filter(|contract| !contract.findings.is_empty()).collect();
    rows.sort_by_key(|contract| contract.findings.iter().map(|finding| finding.severity).min());
    if !rows.is_empty() {
        page.push_str("\n| Contract | Verdict | Revision | Affects |\n|---|---|---|---|\n");
    }
    for contract in rows.iter().take(MAX_ROWS) {
        let affected = contract.findings.iter().flat_map(|finding| &finding.affects);
        let consumers: BTreeSet<_> = affected.map(|it| text(&printable(&it.consumer))).collect();
        let consumers = abridged(consumers, MAX_CONSUMERS_IN_ROW);
        let revision = contract.semver.as_ref().map(ToString::to_string).unwrap_or_default();
        let (title, verdict) = (text(&contract.title()), contract.label());
        let _ = writeln!(page, "| {title} | {verdict} | {revision} | {} |", consumers.join(", "));
    }
    if rows.len() > MAX_ROWS {
        let _ = writeln!(page, "| and {} more | | | |", rows.len() - MAX_ROWS);
    }
}

fn section(report: &Report, headline: &str, finding: &Finding) -> String {
    let level = match finding.severity {
        Severity::Error => "Error",
        Severity::Warning => "Warning",
        Severity::Note => "Note",
    };
    let mut section = format!("\n**{level}** {}: {}\n\n", code(finding.rule.id()), prose(headline));
    if let Some(location) = &finding.location {
        let _ = writeln!(section, "- at {}", code(&report.place(location)));
    }
    let example_label = finding.example_label();
    for (label, detail) in finding.details() {
        let detail = if example_label == Some(label) { code(&detail) } else { prose(&detail) };
        let _ = writeln!(section, "- {label}: {detail}");
    }
    section
}

/// A line whose `quoted` parts become code, and whose other parts stay text.
fn prose(line: &str) -> String {
    let parts: Vec<&str> = line.split('`').collect();
    // Adjacent backticks would merge into a fence of another length.
    if parts.len().is_multiple_of(2) || line.contains("``") {
        return text(line);
    }
    let part = |(index, part): (usize, &&str)| if index % 2 == 1 { code(part) } else { text(part) };
    parts.iter().enumerate().map(part).collect()
}

fn text(line: &str) -> String {
    let mut escaped = String::with_capacity(line.len());
    for letter in line.chars() {
        match letter {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            // Or a field such as `@type` would notify whoever has that name.
            '@' => escaped.push_str("@&#8203;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => escaped.extend(['\\', letter]),
            _ => escaped.push(letter),
        }
    }
    escaped
}

/// A code span, whose fence is longer than any run of backticks inside it.
fn code(line: &str) -> String {
    let longest = line.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{pad}{line}{pad}{fence}")
}
