//! Concurrent business transactions, some of which commit late and some never.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use fastrand::Rng;
use futures_util::future::join_all;
use outbox_contracts_tests::eventually;
use outbox_contracts_tests::stage::{Entry, Stage, enqueue};

use super::Plan;

const WRITERS: u32 = 5;
/// These hold every transaction open while the others' events go past.
const LATE_WRITERS: u32 = 2;
const LONGEST_DELAY: Duration = Duration::from_secs(5);
/// Each account has one writer, so its steps commit in order and their order is guaranteed.
const ACCOUNTS_PER_WRITER: usize = 400;
const MOST_PER_TRANSACTION: usize = 40;
/// How far writers may run ahead, in faults. Enough to keep going while a dead relay's lease runs.
const LEAD: usize = 10;

#[derive(Default)]
pub struct Written {
    pub committed: Vec<Entry>,
    /// Commits that came after later events had been delivered.
    pub late_commits: usize,
    pub rollbacks: usize,
}

struct Writers<'a> {
    stage: &'a Stage,
    plan: &'a Plan,
    /// Events that are committed, or in an open transaction that will be.
    promised: Cell<usize>,
    written: RefCell<Written>,
}

/// Commits exactly the planned number of events.
pub async fn write(stage: &Stage, plan: &Plan) -> Written {
    let writers = Writers { stage, plan, promised: Cell::new(0), written: RefCell::default() };
    join_all((0..WRITERS).map(|writer| writers.run(writer))).await;
    writers.written.take()
}

impl Writers<'_> {
    async fn run(&self, writer: u32) {
        let mut random = Rng::with_seed(self.plan.seed ^ (u64::from(writer + 1) << 32));
        let mut last_steps = [0; ACCOUNTS_PER_WRITER];
        loop {
            let allowed = || (self.plan.struck.get() + LEAD) * self.plan.stride();
            eventually("delivery catches up", async || self.promised.get() < allowed()).await;
            let left = self.plan.events - self.promised.get();
            let size = random.usize(1..=MOST_PER_TRANSACTION).min(left);
            if size == 0 {
                return;
            }
            let commits = random.u8(..10) > 0;
            if commits {
                self.promised.update(|promised| promised + size);
            }
            let mut steps_after = last_steps;
            let next_step = |_| {
                // Skewed, so that a few accounts are busy and often have several events in flight.
                let index = (random.f64().powi(2) * ACCOUNTS_PER_WRITER as f64) as usize;
                steps_after[index] += 1;
                (index as u32 * WRITERS + writer, steps_after[index])
            };
            let steps: Vec<_> = (0..size).map(next_step).collect();
            let mut tx = self.stage.producer.pool().begin().await.unwrap();
            let entries = enqueue(&mut tx, &steps).await;
            let is_late = writer < LATE_WRITERS && self.wait_to_be_overtaken().await;
            if commits {
                tx.commit().await.unwrap();
                last_steps = steps_after;
                let mut written = self.written.borrow_mut();
                written.committed.extend(entries);
                written.late_commits += usize::from(is_late);
            } else {
                tx.rollback().await.unwrap();
                self.written.borrow_mut().rollbacks += 1;
            }
        }
    }

    /// Once more events have arrived than were promised before now, a later one has.
    async fn wait_to_be_overtaken(&self) -> bool {
        let (earlier, started) = (self.promised.get(), Instant::now());
        let is_overtaken = || self.stage.webhook.distinct() > earlier;
        // Near the end there may be no later event left to wait for.
        let is_hopeless = || earlier + self.plan.stride() > self.plan.events;
        let is_first = || self.written.borrow().late_commits == 0;
        eventually("a later event is delivered", async || {
            is_overtaken() || is_hopeless() || (started.elapsed() > LONGEST_DELAY && !is_first())
        })
        .await;
        is_overtaken()
    }
}
