//! Waiting for a condition, never for a length of time.

use std::time::{Duration, Instant};

/// Generous, since it only has to tell a slow machine from a hang.
pub(crate) const DEADLINE: Duration = Duration::from_secs(300);

/// Polls until `check` is true: `eventually("the row arrives", async || count().await == 1).await`.
pub async fn eventually(what: &str, mut check: impl AsyncFnMut() -> bool) {
    eventually_some(what, async || check().await.then_some(())).await;
}

/// Polls until `find` returns something, and returns that.
pub async fn eventually_some<T>(what: &str, mut find: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    let poll = async {
        loop {
            if let Some(found) = find().await {
                return found;
            }
            tokio::time::sleep(pause(start)).await;
        }
    };
    let found = tokio::time::timeout(DEADLINE, poll).await;
    found.unwrap_or_else(|_| panic!("gave up waiting until {what}"))
}

/// For code that is not asynchronous.
pub(crate) fn block_until(what: &str, mut check: impl FnMut() -> bool) {
    let start = Instant::now();
    while !check() {
        assert!(start.elapsed() < DEADLINE, "gave up waiting until {what}");
        std::thread::sleep(pause(start));
    }
}

/// A short wait ends promptly, and a long one leaves the processor to what it waits for.
fn pause(start: Instant) -> Duration {
    (start.elapsed() / 10).clamp(Duration::from_millis(10), Duration::from_millis(500))
}
