//! Hands a batch to the sink: aggregates side by side, each one's events in turn.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

use super::{Message, Sink, SinkError, SinkErrorKind};

/// A batch starts no send after this long, so that a slow sink's progress is recorded, newer
/// events get a turn and shards can change hands. What is left is read again.
const TIME_SLICE: Duration = Duration::from_secs(2);
/// So many unclear failures, with no success among them, look like an outage.
pub const UNCLEAR_STREAK: usize = 8;

/// Events of one aggregate, oldest first, and what became of them.
pub struct Run {
    pub messages: Vec<Message>,
    pub delivered: usize,
    /// Why the first undelivered event failed, if it was tried.
    pub failure: Option<SinkError>,
}

impl Run {
    pub fn new(messages: Vec<Message>) -> Self {
        Self { messages, delivered: 0, failure: None }
    }

    /// Splits events by aggregate, keeping their order.
    pub fn split(messages: Vec<Message>) -> Vec<Self> {
        let mut seen = HashMap::with_capacity(messages.len());
        let places: Vec<usize> = (messages.iter())
            .map(|message| {
                let next = seen.len();
                *seen.entry((message.aggregate(), message.key())).or_insert(next)
            })
            .collect();
        let mut runs = Vec::new();
        runs.resize_with(seen.len(), || Self::new(Vec::with_capacity(1)));
        for (message, place) in messages.into_iter().zip(places) {
            runs[place].messages.push(message);
        }
        runs
    }

    pub fn acknowledged(&self) -> &[Message] {
        &self.messages[..self.delivered]
    }

    pub fn remaining(&self) -> &[Message] {
        &self.messages[self.delivered..]
    }

    /// The failure, if the event may be to blame and so has to step out of the others' way.
    pub fn own_failure(&self) -> Option<&SinkError> {
        self.failure.as_ref().filter(|failure| {
            matches!(failure.kind(), SinkErrorKind::Rejected | SinkErrorKind::Unclear)
        })
    }
}

pub struct Publisher<S> {
    sink: S,
    calls: Semaphore,
    send_timeout: Duration,
    leased_until: Mutex<Instant>,
}

/// What the runs of one batch know of each other.
struct Progress {
    started_at: Instant,
    has_tried: AtomicBool,
    has_delivered: AtomicBool,
    is_unavailable: AtomicBool,
    unclear: AtomicUsize,
}

impl Progress {
    fn may_go_on(&self, now: Instant) -> bool {
        let looks_out =
            self.unclear.load(Relaxed) >= UNCLEAR_STREAK && !self.has_delivered.load(Relaxed);
        let is_late = self.has_tried.swap(true, Relaxed) && now > self.started_at + TIME_SLICE;
        !(looks_out || is_late || self.is_unavailable.load(Relaxed))
    }
}

impl<S: Sink> Publisher<S> {
    pub fn new(sink: S, send_timeout: Duration) -> Self {
        let calls = Semaphore::new(sink.concurrency().clamp(1, Semaphore::MAX_PERMITS));
        Self { sink, calls, send_timeout, leased_until: Mutex::new(Instant::now()) }
    }

    /// No send starts after `deadline`, so a relay that wakes from a pause stays quiet.
    pub fn allow_until(&self, deadline: Instant) {
        *self.leased_until.lock().unwrap_or_else(PoisonError::into_inner) = deadline;
    }

    pub async fn publish(&self, runs: &mut [Run]) {
        let progress = Progress {
            started_at: Instant::now(),
            has_tried: AtomicBool::new(false),
            has_delivered: AtomicBool::new(false),
            is_unavailable: AtomicBool::new(false),
            unclear: AtomicUsize::new(0),
        };
        let mut sends = FuturesUnordered::new();
        for run in runs {
            sends.push(self.publish_run(run, &progress));
        }
        while sends.next().await.is_some() {}
    }

    async fn publish_run(&self, run: &mut Run, progress: &Progress) {
        let _call = self.calls.acquire().await;
        while !run.remaining().is_empty() {
            let now = Instant::now();
            let leased_until = *self.leased_until.lock().unwrap_or_else(PoisonError::into_inner);
            if now >= leased_until || !progress.may_go_on(now) {
                return;
            }
            match self.send(run.remaining()).await {
                Ok(count) => {
                    run.delivered += count;
                    progress.has_delivered.store(true, Relaxed);
                }
                Err(failure) => {
                    match failure.kind() {
                        SinkErrorKind::Rejected => {}
                        SinkErrorKind::Unclear => _ = progress.unclear.fetch_add(1, Relaxed),
                        SinkErrorKind::Unavailable | SinkErrorKind::Fatal => {
                            progress.is_unavailable.store(true, Relaxed);
                        }
                    }
                    run.failure = Some(failure);
                    return;
                }
            }
        }
    }

    async fn send(&self, messages: &[Message]) -> Result<usize, SinkError> {
        let (limit, offered) = (self.send_timeout, messages.len());
        let count = timeout(limit, self.sink.send_prefix(messages))
            .await
            .map_err(|_| SinkError::unclear(format!("the sink gave no answer in {limit:?}")))??;
        if (1..=offered).contains(&count) {
            Ok(count)
        } else {
            Err(SinkError::fatal(format!("`send_prefix` claims {count} of {offered} events")))
        }
    }
}
