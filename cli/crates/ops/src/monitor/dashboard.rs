//! The dashboard: one page, drawn on the server, with no script and no outside resource.

use std::time::{Duration, Instant};

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

use super::chart;
use super::sampler::{HISTORY, MOST_BLOCKED, Point, Readings};
use crate::replay::Blocked;
use crate::status::polling::{Lease, Polling};
use crate::status::text;

const PERIOD_MINUTES: [u64; 4] = [15, 60, 6 * 60, HISTORY.as_secs() / 60];

#[derive(Serialize)]
struct Page<'a> {
    table: &'a str,
    sickness: Option<&'a str>,
    notices: Vec<String>,
    periods: [Period; PERIOD_MINUTES.len()],
    span: String,
    width: f64,
    height: f64,
    charts: Vec<Chart>,
    /// `None` while the database cannot be read.
    blocked: Option<&'a [Blocked]>,
    most_blocked: u32,
    leases: Option<&'a [Lease]>,
    read_at: Option<String>,
}

#[derive(Serialize)]
struct Period {
    minutes: u64,
    label: String,
    is_shown: bool,
}

#[derive(Serialize)]
struct Chart {
    id: &'static str,
    title: &'static str,
    tone: &'static str,
    value: String,
    remark: String,
    peak: String,
    line: String,
    area: String,
}

/// A figure that is drawn over time.
struct Figure {
    id: &'static str,
    title: &'static str,
    tone: &'static str,
    read: fn(&Point) -> Option<f64>,
    write: fn(f64) -> String,
    remark: fn(&Polling) -> String,
}

const FIGURES: [Figure; 6] = [
    Figure {
        id: "backlog",
        title: "Backlog",
        tone: "flow",
        read: |point| Some(point.levels?.backlog as f64),
        write: whole,
        remark: |polling| if polling.is_estimate { "events, estimated" } else { "events" }.into(),
    },
    Figure {
        id: "oldest",
        title: "Oldest pending event",
        tone: "flow",
        read: |point| Some(point.levels?.oldest_seconds),
        write: text::duration,
        remark: |_| String::new(),
    },
    Figure {
        id: "delivered",
        title: "Delivered",
        tone: "good",
        read: |point| Some(point.delivery_rate),
        write: rate,
        remark: |_| "a second".into(),
    },
    Figure {
        id: "failures",
        title: "Failed tries",
        tone: "warn",
        read: |point| Some(point.failure_rate),
        write: rate,
        remark: |_| "a second".into(),
    },
    Figure {
        id: "retrying",
        title: "Retrying",
        tone: "warn",
        read: |point| Some(point.levels?.retrying as f64),
        write: whole,
        remark: |polling| format!("events, failed tries: {}", text::count(polling.retries)),
    },
    Figure {
        id: "quarantined",
        title: "Quarantined",
        tone: "bad",
        read: |point| Some(point.levels?.quarantined as f64),
        write: whole,
        remark: |polling| format!("events, {} exhausted", text::count(polling.exhausted)),
    },
];

pub fn render(
    table: &str,
    sickness: Option<&str>,
    readings: &Readings,
    minutes: Option<u64>,
) -> Result<String, minijinja::Error> {
    let shown = minutes.filter(|asked| PERIOD_MINUTES.contains(asked)).unwrap_or(PERIOD_MINUTES[0]);
    let now = Instant::now();
    // A young relay's history fills the width rather than a sliver of it.
    let recorded = readings.history.front().map_or(Duration::ZERO, |first| now - first.at);
    let span = recorded.clamp(Duration::from_secs(1), Duration::from_secs(shown * 60));
    let latest = readings.latest.as_ref();
    let page = Page {
        table,
        sickness,
        notices: notices(readings),
        periods: PERIOD_MINUTES.map(|minutes| Period {
            minutes,
            label: text::duration(minutes as f64 * 60.0),
            is_shown: minutes == shown,
        }),
        span: text::duration(span.as_secs_f64()),
        width: chart::WIDTH,
        height: chart::HEIGHT,
        charts: FIGURES.iter().map(|figure| draw(figure, readings, now, span)).collect(),
        blocked: latest.map(|reading| reading.blocked.as_slice()),
        most_blocked: MOST_BLOCKED,
        leases: latest.map(|reading| reading.polling.leases.as_slice()),
        read_at: latest.map(|reading| text::time(reading.at)),
    };
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    // The `.html` in the name is what turns escaping on.
    templates.render_named_str("dashboard.html", include_str!("dashboard.html"), Serde(page))
}

fn notices(readings: &Readings) -> Vec<String> {
    let mut notices = Vec::new();
    if let Some(error) = &readings.error {
        notices.push(format!("The outbox cannot be read: {error}"));
    }
    if let Some(polling) = readings.latest.as_ref().map(|reading| &reading.polling) {
        if polling.quarantined > 0 {
            let events = text::events(polling.quarantined);
            notices.push(format!("Quarantine holds {events}. Only an operator can release them."));
        }
        if polling.unowned_shards > 0 {
            notices.push(format!("Shards that no relay holds: {}.", polling.unowned_shards));
        }
    }
    notices
}

fn draw(figure: &Figure, readings: &Readings, now: Instant, span: Duration) -> Chart {
    let points = readings.history.iter().filter(|point| now - point.at <= span);
    let place = |point: &Point| 1.0 - (now - point.at).div_duration_f64(span);
    let plot = chart::plot(points.map(|point| (place(point), (figure.read)(point))));
    let latest = readings.latest.as_ref();
    Chart {
        id: figure.id,
        title: figure.title,
        tone: figure.tone,
        value: readings.history.back().and_then(figure.read).map_or("–".into(), figure.write),
        remark: latest.map(|reading| (figure.remark)(&reading.polling)).unwrap_or_default(),
        peak: (figure.write)(plot.peak),
        line: plot.line,
        area: plot.area,
    }
}

fn whole(number: f64) -> String {
    text::count(number.round() as i64)
}

fn rate(number: f64) -> String {
    if number > 0.0 && number < 10.0 { format!("{number:.1}") } else { whole(number) }
}
