//! Gathers the events that are being sent at one moment into batches.
//!
//! Nothing waits for a batch to fill. Events gather only while the earlier batches are under way.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;

use super::Limits;
use super::link::Link;
use crate::relay::{Message, SinkError, lock};

/// The line of a broker whose batches mix topics.
pub const ALL_TOPICS: &str = "";

pub struct Batches {
    link: Arc<Link>,
    limits: Limits,
    /// By topic, so that one which hangs delays no other. A line lasts while it has a worker.
    lines: Mutex<HashMap<String, Line>>,
}

#[derive(Default)]
struct Line {
    waiting: VecDeque<Job>,
    workers: usize,
}

struct Job {
    run: Vec<Message>,
    answer: oneshot::Sender<Result<(), SinkError>>,
}

impl Batches {
    pub fn new(link: Arc<Link>, limits: Limits) -> Self {
        Self { link, limits, lines: Mutex::default() }
    }

    /// Sends the first few of one key's events, and says how many.
    pub async fn send(self: &Arc<Self>, messages: &[Message]) -> Result<usize, SinkError> {
        let Some(first) = messages.first() else { return Ok(0) };
        let mut bytes = first.size();
        let joins = |next: &&Message| {
            bytes += next.size();
            next.topic() == first.topic() && bytes <= self.limits.bytes
        };
        let count = 1 + messages[1..].iter().take(self.limits.run - 1).take_while(joins).count();
        let (answer, answered) = oneshot::channel();
        let name = if self.limits.is_by_topic { first.topic() } else { ALL_TOPICS };
        self.add(name, Job { run: messages[..count].to_vec(), answer });
        let stopped = |_| SinkError::fatal("the broker's client has stopped");
        answered.await.map_err(stopped)?.map(|()| count)
    }

    fn add(self: &Arc<Self>, name: &str, job: Job) {
        let mut lines = lock(&self.lines);
        let line = lines.entry(name.to_owned()).or_default();
        line.waiting.push_back(job);
        if line.workers < self.limits.batches_in_flight {
            line.workers += 1;
            tokio::spawn(Arc::clone(self).work(name.to_owned()));
        }
    }

    async fn work(self: Arc<Self>, name: String) {
        while let Some(jobs) = self.next_batch(&name) {
            let runs: Vec<&[Message]> = jobs.iter().map(|job| job.run.as_slice()).collect();
            let outcomes = self.link.publish(&name, &runs).await;
            // In an outage, fail the waiting jobs now. Each batch would wait for its own timeout.
            let mut failures = outcomes.iter().filter_map(|outcome| outcome.as_ref().err());
            if let Some(outage) = failures.find(|it| it.is_of_whole_sink() || it.is_timeout()) {
                let mut lines = lock(&self.lines);
                let has_stored_none = outcomes.iter().all(Result::is_err);
                let line = lines.get_mut(&name).filter(|_| has_stored_none);
                for job in line.into_iter().flat_map(|line| line.waiting.drain(..)) {
                    let _ = job.answer.send(Err(outage.clone()));
                }
            }
            for (job, outcome) in jobs.into_iter().zip(outcomes) {
                let _ = job.answer.send(outcome);
            }
        }
    }

    /// `None` ends the worker.
    fn next_batch(&self, name: &str) -> Option<Vec<Job>> {
        let mut lines = lock(&self.lines);
        let line = lines.get_mut(name)?;
        let (mut jobs, mut events, mut bytes) = (Vec::new(), 0, 0);
        while let Some(job) = line.waiting.pop_front() {
            // The relay has given up on it, and may no longer hold its shard.
            if job.answer.is_closed() {
                continue;
            }
            events += job.run.len();
            bytes += job.run.iter().map(Message::size).sum::<usize>();
            if !jobs.is_empty() && (events > self.limits.events || bytes > self.limits.bytes) {
                line.waiting.push_front(job);
                break;
            }
            jobs.push(job);
        }
        if !jobs.is_empty() {
            return Some(jobs);
        }
        line.workers -= 1;
        if line.workers == 0 {
            lines.remove(name);
        }
        None
    }
}
