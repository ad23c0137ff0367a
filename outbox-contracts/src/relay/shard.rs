//! One leased shard: where its next read starts, and how much it takes.

use uuid::Uuid;

use super::Message;
use super::horizon::START;
use super::publish::Run;

/// How many rows to ask for. A payload's size is known only once it has been read, so this starts
/// small, grows while reads come back full, and shrinks to what fitted when they do not fit.
#[derive(Clone, Copy)]
pub struct Window {
    pub rows: u32,
    most: u32,
}

impl Window {
    pub fn new(most: u32) -> Self {
        Self { rows: most.min(8), most }
    }

    pub fn adapt(&mut self, intake: &Intake) {
        if intake.has_overflowed {
            self.rows = intake.rows.max(1);
        } else if intake.rows >= self.rows {
            // Reach for no more than payloads of this size would allow.
            let fitting = intake.rows as usize * intake.budget / intake.bytes.max(1);
            let fitting = u32::try_from(fitting).unwrap_or(u32::MAX).max(1);
            self.rows = (self.rows * 4).min(fitting).min(self.most);
        }
    }
}

/// Keeps the rows of a read until they pass a budget in bytes. The first always fits.
pub struct Intake {
    budget: usize,
    pub bytes: usize,
    rows: u32,
    has_overflowed: bool,
}

impl Intake {
    pub fn new(budget: usize) -> Self {
        Self { budget, bytes: 0, rows: 0, has_overflowed: false }
    }

    pub fn admit(&mut self, bytes: usize) -> bool {
        self.has_overflowed = self.bytes >= self.budget;
        if !self.has_overflowed {
            self.bytes += bytes;
            self.rows += 1;
        }
        !self.has_overflowed
    }
}

pub struct Shard {
    pub token: i64,
    /// No row of this shard is, or will be, at or below this.
    pub floor: i64,
    pub window: Window,
    /// The floor once every row of the batch in flight has left the outbox.
    next_floor: i64,
    pub is_busy: bool,
    /// Whether rows are known to be waiting, so that the next read need not wait for a poll.
    pub has_backlog: bool,
}

/// What a read found in one shard.
pub struct Page {
    pub shard: i64,
    pub intake: Intake,
    pub messages: Vec<Message>,
    pub followers: Vec<Follower>,
    pub last_seq: i64,
}

/// An event of a blocked aggregate. It joins the held ones without being sent.
pub struct Follower {
    pub id: Uuid,
    pub aggregate: String,
    pub key: String,
}

/// A page on its way through the sink.
pub struct Batch {
    pub shard: i64,
    pub runs: Vec<Run>,
    pub followers: Vec<Follower>,
}

impl Shard {
    pub fn new(token: i64, batch_size: u32) -> Self {
        let window = Window::new(batch_size);
        Self { token, floor: START, next_floor: START, window, is_busy: false, has_backlog: true }
    }

    pub fn rewind(&mut self) {
        (self.floor, self.next_floor) = (START, START);
    }

    /// `horizon` must have been known before the page was read.
    pub fn begin(&mut self, page: Page, horizon: i64) -> Option<Batch> {
        self.has_backlog = page.intake.has_overflowed || page.intake.rows >= self.window.rows;
        self.window.adapt(&page.intake);
        if page.intake.rows == 0 {
            self.floor = self.floor.max(horizon);
            return None;
        }
        self.is_busy = true;
        self.next_floor = if self.has_backlog { horizon.min(page.last_seq) } else { horizon };
        Some(Batch {
            shard: page.shard,
            runs: Run::split(page.messages),
            followers: page.followers,
        })
    }

    /// Takes in a batch whose outcome is committed.
    pub fn finish(&mut self, batch: &Batch) {
        let first_left = (batch.runs.iter())
            .filter(|run| run.own_failure().is_none())
            .filter_map(|run| Some(run.remaining().first()?.seq))
            .min();
        let below_left = first_left.map_or(i64::MAX, |seq| seq.saturating_sub(1));
        self.floor = self.floor.max(self.next_floor.min(below_left));
        self.has_backlog |= first_left.is_some();
        self.is_busy = false;
    }
}
