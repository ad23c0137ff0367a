//! At every moment, healthy aggregates are delivered within [`BOUND`] or a relay says that it is
//! unhealthy. A *canary* is one event of an aggregate that no fault singles out.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::time::{Duration, Instant};

use outbox_contracts_tests::stage::{Entry, Stage};

use super::faults::Faults;

/// It allows for a backlog on a busy machine. Without one, a lease and a second are enough.
pub const BOUND: Duration = Duration::from_secs(20);
/// The account whose first event fails for the whole run.
pub const STUCK_ACCOUNT: u32 = FIRST_CANARY - 1;
pub const FIRST_CANARY: u32 = 1_000_000;
const INTERVAL: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Canaries {
    pub committed: RefCell<Vec<Entry>>,
    /// The longest that one waited while every relay said that it was healthy.
    pub longest_silent_wait: Cell<Duration>,
}

impl Canaries {
    /// Sends canaries until `is_done`.
    pub async fn send(&self, stage: &Stage, faults: &Faults<'_>, is_done: &Cell<bool>) {
        for account in (FIRST_CANARY..).take_while(|_| !is_done.get()) {
            faults.mischief().canaries.insert(account, None);
            let entries = stage.commit(account, [1]).await;
            faults.mischief().canaries.entry(account).and_modify(|at| *at = Some(Instant::now()));
            self.committed.borrow_mut().extend(entries);
            tokio::time::sleep(INTERVAL).await;
        }
    }

    pub async fn watch(&self, faults: &Faults<'_>) -> Infallible {
        let oldest = || faults.mischief().canaries.values().flatten().min().map(Instant::elapsed);
        let mut last_alert = Instant::now();
        loop {
            tokio::time::sleep(INTERVAL).await;
            if oldest() > Some(INTERVAL) && !faults.alerts().await.is_empty() {
                last_alert = Instant::now();
            }
            // No bound can hold across an outage, so it starts anew when the relays stop reporting one.
            let waited = oldest().unwrap_or_default().min(last_alert.elapsed());
            assert!(waited < BOUND, "a healthy aggregate has waited {waited:?} in silence");
            self.longest_silent_wait.update(|longest| longest.max(waited));
        }
    }
}
