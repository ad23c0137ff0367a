//! The faults at the webhook.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use outbox_contracts_tests::stage::{Entry, Reply};
use uuid::Uuid;

use super::faults::{Fault, Tally};
use super::liveness::{FIRST_CANARY, STUCK_ACCOUNT};

/// Each way in which a whole sink fails. 400 is how many receivers answer a wrong secret.
pub const OUTAGES: [Reply; 6] = [
    Reply::Unavailable,
    Reply::Status(400),
    Reply::Status(429),
    Reply::Status(500),
    Reply::LoseAcknowledgement,
    Reply::Hang,
];

/// What the webhook has been told to do, and has done.
#[derive(Default)]
pub struct Mischief {
    /// Each strikes one of the next requests.
    pub armed: Vec<Fault>,
    pub poisoned: HashSet<Uuid>,
    /// The answer to every request, while the whole sink is out.
    pub outage: Option<Reply>,
    pub is_stuck_account_cured: bool,
    /// By account, the canaries that are not acknowledged yet, and when each was committed.
    pub canaries: HashMap<u32, Option<Instant>>,
    pub tally: Tally,
}

impl Mischief {
    pub fn reply(&mut self, entry: &Entry) -> Reply {
        if let Some(reply) = self.outage {
            self.tally.refused_in_outages += 1;
            return reply;
        }
        if entry.account == STUCK_ACCOUNT && !self.is_stuck_account_cured {
            return Reply::Unavailable;
        }
        if entry.account >= FIRST_CANARY {
            self.canaries.remove(&entry.account);
            return Reply::Accept;
        }
        if self.poisoned.contains(&entry.id) {
            return Reply::Reject;
        }
        match self.armed.pop() {
            Some(Fault::Poison) => {
                self.tally.poison_events += 1;
                self.poisoned.insert(entry.id);
                Reply::Reject
            }
            Some(_) => {
                self.tally.lost_acknowledgements += 1;
                Reply::LoseAcknowledgement
            }
            None => Reply::Accept,
        }
    }
}
