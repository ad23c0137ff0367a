//! `--format junit`: a test case for each contract, and one for the findings about none.

use std::fmt::Write;

use super::{Finding, Report, Severity, Status, printable};

const SUITE: &str = "outbox-contracts";

struct Case<'a> {
    name: String,
    file: String,
    is_skipped: bool,
    findings: Vec<(String, &'a Finding)>,
}

pub fn render(report: &Report) -> String {
    let cases = cases(report);
    let failures = cases.iter().filter(|case| case.failure().is_some()).count();
    let skipped = cases.iter().filter(|case| case.is_skipped && case.failure().is_none()).count();
    let totals =
        format!(r#"name="{SUITE}" tests="{}" failures="{failures}" errors="0""#, cases.len());
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
         <testsuites {totals}>\n  <testsuite {totals} skipped=\"{skipped}\">\n"
    );
    for case in &cases {
        case.write(&mut xml, report);
    }
    xml + "  </testsuite>\n</testsuites>\n"
}

fn cases(report: &Report) -> Vec<Case<'_>> {
    let contracts = report.contracts.iter().map(|contract| Case {
        name: contract.title(),
        file: report.path(&contract.file),
        is_skipped: contract.status == Status::Unchecked,
        findings: contract.findings.iter().map(|it| (contract.headline(it), it)).collect(),
    });
    // Some CI servers fail a report that has no test case.
    let project = (report.contracts.is_empty() || !report.findings.is_empty()).then(|| Case {
        name: "the project".to_owned(),
        file: report
            .findings
            .first()
            .map(|it| report.path(&it.location().file))
            .unwrap_or_default(),
        is_skipped: false,
        findings: report.findings.iter().map(|it| (it.headline(), it)).collect(),
    });
    contracts.chain(project).collect()
}

impl Case<'_> {
    fn failure(&self) -> Option<&(String, &Finding)> {
        self.findings.iter().find(|(_, finding)| finding.severity == Severity::Error)
    }

    /// Readers show only a case's first `failure`, so that one holds every error.
    fn write(&self, xml: &mut String, report: &Report) {
        let text = |is_error: bool| {
            let chosen =
                self.findings.iter().filter(|(_, it)| (it.severity == Severity::Error) == is_error);
            let paragraphs = chosen.map(|(headline, finding)| {
                let place = report.place(finding.location());
                finding.in_full(&format!("[{}] {headline}\nat {place}", finding.rule))
            });
            escape(&paragraphs.collect::<Vec<_>>().join("\n\n"))
        };
        let (name, file) = (escape(&self.name), escape(&printable(&self.file)));
        let _ = writeln!(
            xml,
            r#"    <testcase classname="{SUITE}" name="{name}" file="{file}" time="0">"#
        );
        if let Some((headline, finding)) = self.failure() {
            let (rule, message, body) = (finding.rule, escape(headline), text(true));
            let _ = writeln!(
                xml,
                r#"      <failure type="{rule}" message="{message}">{body}</failure>"#
            );
        } else if self.is_skipped {
            xml.push_str("      <skipped message=\"its package was not selected\"/>\n");
        }
        let remarks = text(false);
        if !remarks.is_empty() {
            let _ = writeln!(xml, "      <system-out>{remarks}</system-out>");
        }
        xml.push_str("    </testcase>\n");
    }
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
