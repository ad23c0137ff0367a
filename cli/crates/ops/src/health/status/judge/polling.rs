//! Alerts on the events that wait for the polling relay.

use chrono::{DateTime, Utc};
use outbox_diagnostics::Rule;

use super::exceeded;
use crate::health::status::figures::Figures;
use crate::health::status::polling::Polling;
use crate::health::status::{Alert, Settings};
use crate::repair::replay::{Blocked, RETRY_ALL};
use crate::text;

const LIST_BLOCKED: &str = "outbox-contracts replay list";
const START: &str = "outbox-contracts relay";
const WATCH: &str = "outbox-contracts status";

/// Waits for no threshold, since nothing is there that could deliver.
pub fn no_relay(figures: &Figures) -> Option<Alert> {
    let polling = figures.polling.as_ref()?;
    if polling.backlog == 0 || !polling.leases.is_empty() || polling.last_lease.is_restarting {
        return None;
    }
    let message = format!("the backlog is {}, and no relay holds a lease", polling.backlog_text());
    let alert = Alert::new(Rule::NoRelay, message, "start one, with the sink that you use", START);
    Some(alert.since(polling.last_lease.ended_at))
}

/// `has_trouble` says that another alert has already named a cause.
pub fn alerts(figures: &Figures, has_trouble: bool, limits: &Settings) -> Vec<Alert> {
    let Some(polling) = &figures.polling else { return Vec::new() };
    let cause = cause_of_waiting(polling, has_trouble);
    let alerts = [
        backlog(polling, &cause, limits),
        age(polling, &cause, figures.read_at, limits),
        postponed(polling, limits),
        retrying(polling, limits),
        quarantined(polling, limits),
    ];
    alerts.into_iter().flatten().collect()
}

/// The likeliest reason why events wait, as help and a command.
fn cause_of_waiting(polling: &Polling, has_trouble: bool) -> (String, String) {
    let start = START.to_owned();
    let failing = polling.blocked.iter().find(|blocked| !blocked.quarantined);
    if has_trouble {
        ("the alert above gives the cause".to_owned(), WATCH.to_owned())
    } else if polling.leases.is_empty() {
        ("no relay holds a lease; start one".to_owned(), start)
    } else if let Some(Blocked { event, last_error, .. }) =
        failing.filter(|_| polling.is_oldest_held)
    {
        let error = last_error.as_deref().unwrap_or("no answer yet");
        let help =
            format!("{} of {} {} keeps failing: {error}", event.name, event.aggregate, event.key);
        (help, format!("outbox-contracts replay show {}", event.id))
    } else if polling.unowned_shards > 0 {
        (format!("no relay holds {} of the shards; start another", polling.unowned_shards), start)
    } else {
        ("the relays do not keep up; check the sink's latency, or add a relay".to_owned(), start)
    }
}

fn backlog(
    polling: &Polling,
    (help, command): &(String, String),
    limits: &Settings,
) -> Option<Alert> {
    let over = exceeded(polling.backlog, limits.max_backlog)?;
    let message = format!("the backlog is {}{over}", polling.backlog_text());
    Some(Alert::new(Rule::Backlog, message, help, command))
}

fn age(
    polling: &Polling,
    (help, command): &(String, String),
    now: DateTime<Utc>,
    limits: &Settings,
) -> Option<Alert> {
    let limit = limits.max_age.as_secs_f64();
    let alert = |message: String| Alert::new(Rule::Age, message, help, command);
    if let Some(age) = polling.oldest_pending_seconds.filter(|age| *age > limit) {
        let (waited, most) = (polling.oldest_text(), text::duration(limit));
        let message = format!("the oldest pending event has waited {waited}, over {most}");
        return Some(alert(message).lasting(age - limit, now));
    }
    if polling.is_age_known {
        return None;
    }
    // With no age to go by, only relays that make progress show that the events move.
    let progress = polling.relays.iter().filter_map(|relay| relay.progress_at).min();
    let is_stalled = progress.is_some_and(|at| (now - at).as_seconds_f64() > limit);
    is_stalled.then(|| {
        let events = polling.backlog_text();
        let message = format!("the backlog is {events} of unknown age, and is not being delivered");
        alert(message).since(progress)
    })
}

/// Alerts as soon as a retry is put off for longer than `max-age`.
fn postponed(polling: &Polling, limits: &Settings) -> Option<Alert> {
    let long = || polling.waits.iter().filter(|wait| wait.seconds > limits.max_age.as_secs_f64());
    let (last, events) = (long().next_back()?, long().map(|wait| wait.events).sum());
    let message = format!(
        "the next try of {} is put off, at the latest until {}: {}",
        text::events(events),
        text::time(last.until),
        last.error.as_deref().unwrap_or_default(),
    );
    let help = "the sink's Retry-After, or the backoff, sets the wait; their aggregates wait too";
    Some(Alert::new(Rule::Postponed, message, help, LIST_BLOCKED))
}

fn retrying(polling: &Polling, limits: &Settings) -> Option<Alert> {
    let over = exceeded(polling.retrying, limits.max_retrying)?;
    let message = format!("retrying {}{over}", text::events(polling.retrying));
    let alert = Alert::new(Rule::Retrying, message, "read what the sink said", LIST_BLOCKED);
    Some(alert.since(polling.retrying_since))
}

fn quarantined(polling: &Polling, limits: &Settings) -> Option<Alert> {
    let over = exceeded(polling.quarantined, Some(limits.max_quarantined))?;
    let message = format!("quarantine holds {}{over}", text::events(polling.quarantined));
    let help = format!("fix the cause, then run `{RETRY_ALL}`");
    Some(
        Alert::new(Rule::Quarantined, message, help, LIST_BLOCKED).since(polling.quarantined_since),
    )
}
