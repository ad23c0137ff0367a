//! The alerts on rows that do not reach the outbox, and on headers that do not leave it.

use outbox_diagnostics::Rule;
use outbox_tables::quote_identifier;

use crate::capture::figures::{self as capture, Gap};
use crate::health::status::Alert;
use crate::health::status::figures::Figures;
use crate::text;

const LIST: &str = "outbox-contracts capture list";
const RETRY: &str =
    "mend the [[capture]] in outbox.toml, then run `outbox-contracts capture retry`";

pub fn alerts(figures: &Figures) -> Vec<Alert> {
    let mut alerts = Vec::new();
    if let Some(capture) = &figures.capture {
        for Gap { message, help, command } in &capture.gaps {
            alerts.push(Alert::new(Rule::CaptureTrigger, message, help, command));
        }
        let unsent = "captured rows that cannot be mapped, or wait behind one";
        alerts.extend(kept(capture, Rule::Unmapped, &["unmapped", "waiting"], unsent));
        let unmarked = "captured rows that could not be marked, and may be sent twice";
        alerts.extend(kept(capture, Rule::Unmarked, &["unmarked"], unmarked));
    }
    alerts.extend(dropped_headers(figures));
    alerts
}

fn kept(capture: &capture::Figures, rule: Rule, states: &[&str], what: &str) -> Option<Alert> {
    let counts = capture.kept.iter().filter(|it| states.contains(&it.state.as_str()));
    let since = counts.map(|it| it.since).min()?;
    let message = format!("{what}: {}", text::count(capture.rows(states)));
    Some(Alert::new(rule, message, RETRY, LIST).since(Some(since)))
}

fn dropped_headers(Figures { table, dropped_headers, .. }: &Figures) -> Option<Alert> {
    dropped_headers.first()?;
    let (schema, name) = table.split_once('.')?;
    let table = [schema, name].map(quote_identifier).join(".");
    let forget = format!("UPDATE {table} SET extra_headers = NULL WHERE extra_headers IS NOT NULL");
    Some(Alert::new(
        Rule::DroppedHeaders,
        format!("Debezium sends events without their headers {}", dropped_headers.join(", ")),
        "add them to `headers` under [database], run `outbox-contracts migrate` and update the \
         connector; then clear this alert with the command below",
        text::psql(&forget),
    ))
}
