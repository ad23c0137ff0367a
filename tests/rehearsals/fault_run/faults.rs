//! The faults, and the operator who cleans up after them.

use std::cell::RefCell;
use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use fastrand::Rng;
use outbox_contracts_tests::stage::{Entry, Reply, Stage};
use outbox_contracts_tests::{Process, eventually};
use uuid::Uuid;

use super::Plan;

const RELAYS: usize = 3;
/// Half as long again as the lease.
const PAUSE: Duration = Duration::from_millis(1500);
const OUTAGE: Duration = Duration::from_millis(100);
const OPERATOR_REST: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub enum Fault {
    Kill,
    Pause,
    DropConnections,
    LoseAcknowledgement,
    Poison,
    Outage,
}

/// Shuffled anew for each round, so that even a short run has every kind.
pub const DECK: [Fault; 9] = [
    Fault::Kill,
    Fault::Pause,
    Fault::DropConnections,
    Fault::LoseAcknowledgement,
    Fault::LoseAcknowledgement,
    Fault::LoseAcknowledgement,
    Fault::Poison,
    Fault::Poison,
    Fault::Outage,
];

/// What really happened, as opposed to what was planned.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    kills: usize,
    pauses: usize,
    connection_drops: usize,
    lost_acknowledgements: usize,
    poison_events: usize,
    outages: usize,
    pub recoveries: usize,
}

impl Tally {
    pub fn assert_all_were_felt(&self) {
        let at_the_relay = [self.kills, self.pauses, self.connection_drops];
        let at_the_sink = [self.lost_acknowledgements, self.poison_events, self.outages];
        assert!(!at_the_relay.contains(&0) && !at_the_sink.contains(&0), "{self:?}");
        assert!(self.recoveries > 0, "{self:?}");
    }
}

/// What the webhook has been told to do, and has done.
#[derive(Default)]
struct Mischief {
    /// Each strikes one of the next requests.
    armed: Vec<Fault>,
    poisoned: HashSet<Uuid>,
    down_until: Option<Instant>,
    tally: Tally,
}

impl Mischief {
    fn reply(&mut self, entry: &Entry) -> Reply {
        if self.down_until.is_some_and(|until| Instant::now() < until) {
            return Reply::Unavailable;
        }
        if self.poisoned.contains(&entry.id) {
            return Reply::Reject;
        }
        match self.armed.pop() {
            Some(Fault::LoseAcknowledgement) => {
                self.tally.lost_acknowledgements += 1;
                Reply::LoseAcknowledgement
            }
            Some(Fault::Poison) => {
                self.tally.poison_events += 1;
                self.poisoned.insert(entry.id);
                Reply::Reject
            }
            Some(Fault::Outage) => {
                self.tally.outages += 1;
                self.down_until = Some(Instant::now() + OUTAGE);
                Reply::Unavailable
            }
            _ => Reply::Accept,
        }
    }
}

struct Relay {
    process: Process,
    paused_until: Option<Instant>,
}

pub struct Faults<'a> {
    stage: &'a Stage,
    plan: &'a Plan,
    relays: RefCell<Vec<Relay>>,
    mischief: Arc<Mutex<Mischief>>,
}

impl<'a> Faults<'a> {
    pub fn start(stage: &'a Stage, plan: &'a Plan) -> Self {
        let mischief = Arc::new(Mutex::new(Mischief::default()));
        let at_the_webhook = mischief.clone();
        stage.webhook.script(move |entry| at_the_webhook.lock().unwrap().reply(entry));
        let relays = (0..RELAYS).map(|index| start_relay(stage, index)).collect();
        Self { stage, plan, relays: RefCell::new(relays), mischief }
    }

    /// Strikes each planned fault once its share of the events has been delivered.
    pub async fn strike(&self) {
        let mut random = Rng::with_seed(self.plan.seed);
        let mut deck = DECK;
        for number in 0..self.plan.faults {
            if number % deck.len() == 0 {
                random.shuffle(&mut deck);
            }
            let (due, victim) = ((number + 1) * self.plan.stride(), random.usize(..RELAYS));
            eventually("the next fault is due", async || self.stage.webhook.distinct() >= due)
                .await;
            match deck[number % deck.len()] {
                Fault::Kill => self.kill(victim),
                Fault::Pause => self.pause(victim),
                Fault::DropConnections => self.drop_connections().await,
                at_the_sink => self.mischief().armed.push(at_the_sink),
            }
            self.plan.struck.set(number + 1);
        }
    }

    fn kill(&self, victim: usize) {
        let relay = &mut self.relays.borrow_mut()[victim];
        relay.process.kill();
        *relay = start_relay(self.stage, victim);
        self.mischief().tally.kills += 1;
    }

    fn pause(&self, victim: usize) {
        let relay = &mut self.relays.borrow_mut()[victim];
        relay.process.pause();
        relay.paused_until = Some(Instant::now() + PAUSE);
        self.mischief().tally.pauses += 1;
    }

    async fn drop_connections(&self) {
        let sql = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity \
                   WHERE datname = current_database() AND application_name = 'relay'";
        eventually("a relay is connected", async || {
            self.stage.producer.column::<bool>(sql).await.contains(&true)
        })
        .await;
        self.mischief().tally.connection_drops += 1;
    }

    /// Wakes paused relays, and cures and retries quarantined events with the real command.
    pub async fn recover(&self) -> Infallible {
        let heads = "SELECT DISTINCT ON (aggregateid) id FROM outbox_held JOIN outbox_blocked \
                     USING (aggregateid, aggregatetype) WHERE retry_at IS NULL \
                     ORDER BY aggregateid, seq";
        let wake = async {
            loop {
                tokio::time::sleep(OPERATOR_REST).await;
                for relay in self.relays.borrow_mut().iter_mut() {
                    assert!(relay.process.is_running(), "a relay ended by itself");
                    if relay.paused_until.take_if(|until| Instant::now() > *until).is_some() {
                        relay.process.resume();
                    }
                }
            }
        };
        let retry = async {
            loop {
                tokio::time::sleep(OPERATOR_REST).await;
                let ids: Vec<Uuid> = self.stage.producer.column(heads).await;
                if ids.is_empty() {
                    continue;
                }
                self.mischief().poisoned.retain(|id| !ids.contains(id));
                self.mischief().tally.recoveries += ids.len();
                let ids: Vec<_> = ids.iter().map(Uuid::to_string).collect();
                let mut args = vec!["replay", "retry", "--reason", "cured"];
                args.extend(ids.iter().map(String::as_str));
                self.stage.producer.run(&args).await.exits(0);
            }
        };
        tokio::select! {
            never = wake => never,
            never = retry => never,
        }
    }

    /// Kills the relays, so that nothing arrives while the ledger is read.
    pub fn finish(self) -> Tally {
        self.relays.borrow_mut().clear();
        self.mischief().tally
    }

    fn mischief(&self) -> MutexGuard<'_, Mischief> {
        self.mischief.lock().unwrap()
    }
}

fn start_relay(stage: &Stage, index: usize) -> Relay {
    Relay { process: stage.relay(&format!("relay-{index}"), &[]), paused_until: None }
}
