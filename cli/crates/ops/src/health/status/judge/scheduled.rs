//! The alerts on scheduled events that are due, and do not move into the outbox.

use outbox_diagnostics::Rule;

use crate::health::status::figures::Figures;
use crate::health::status::{Alert, Settings};
use crate::text;

const HEARTBEAT: &str = "the connector's heartbeat moves them; see that it runs with the \
    heartbeat.action.query that `outbox-contracts connector` prints, and that it beats often enough";

/// `has_relay` says that the relay in this process is at work.
pub fn alert(figures: &Figures, has_relay: bool, limits: &Settings) -> Option<Alert> {
    let scheduled = figures.scheduled.as_ref().filter(|scheduled| scheduled.due > 0)?;
    let (waited, due) = (scheduled.overdue_seconds, scheduled.due_text());
    let overdue = format!("of the scheduled events, {due} fell due and did not move");
    let alert = |rule, message, help, command: &str| {
        Some(Alert::new(rule, message, help, command).lasting(waited, figures.read_at))
    };
    if scheduled.refused > 0 {
        let table = &scheduled.table;
        let select =
            format!("SELECT id, type, last_error FROM {table} WHERE attempts > 0 LIMIT 20");
        return alert(
            Rule::Unmovable,
            format!("{overdue}, since the outbox refuses {}", text::count(scheduled.refused)),
            "they are tried every 10 seconds; remove the cause, or delete a row to cancel its event",
            &text::psql(&select),
        );
    }
    let lacks_relay = (figures.polling.as_ref())
        .is_some_and(|it| !has_relay && it.leases.is_empty() && !it.last_lease.is_restarting);
    if lacks_relay {
        return alert(Rule::Overdue, overdue, "no relay runs; start one", "outbox-contracts relay");
    }
    if waited <= limits.max_age.as_secs_f64() {
        return None;
    }
    let message = format!("{overdue} for up to {}", text::duration(waited));
    match figures.polling {
        Some(_) => alert(
            Rule::Overdue,
            message,
            "the relays move them, and log any failure",
            "outbox-contracts doctor",
        ),
        None => alert(Rule::Overdue, message, HEARTBEAT, "outbox-contracts connector"),
    }
}
