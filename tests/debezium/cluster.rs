//! Distributed Kafka Connect. `OUTBOX_TEST_CONNECT=distributed` runs the other tests on it too.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use outbox_contracts::{Outbox, OutboxEvent};
use outbox_contracts_tests::{Connect, Kafka};

use crate::stack::{Stack, event, migrated};

event!(Counted, "clustered");
const KEYS: u64 = 5;

#[tokio::test]
async fn the_second_worker_takes_over_mid_stream_and_nothing_is_lost_or_reordered() {
    let kafka = Kafka::shared().await;
    let (cluster, db, connector) = migrated("").await;
    let worker = Connect::start_distributed(&kafka, &connector).await;
    let mut stack = Stack { worker, connector, kafka, db, cluster };
    let first = stack.commit(&Outbox::default(), &Counted::new("0", 0)).await;
    stack.arrival("clustered", &[first]).await;

    let (pool, is_done) = (stack.db.pool().clone(), AtomicBool::new(false));
    let write = async {
        let mut ids = vec![first];
        while !is_done.load(Ordering::Relaxed) {
            let number = ids.len() as u64;
            let mut tx = pool.begin().await.unwrap();
            let event = Counted::new(&(number % KEYS).to_string(), number);
            ids.push(event.enqueue(&mut tx).await.unwrap());
            tx.commit().await.unwrap();
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        ids
    };
    let disturb = async {
        stack.kafka.wait_for_records("outbox.event.clustered", 100).await;
        let holder = stack.worker.task().await["worker_id"].clone();
        stack.worker.kill();
        stack.worker.takeover().await;
        assert_ne!(stack.worker.task().await["worker_id"], holder);
        is_done.store(true, Ordering::Relaxed);
    };
    let (ids, ()) = tokio::join!(write, disturb);

    let records = stack.arrival("clustered", &ids).await;
    let (mut seen, mut next) = (HashSet::new(), BTreeMap::new());
    for record in records.iter().filter(|record| seen.insert(record.id())) {
        let number = record.json()["body"].as_u64().unwrap();
        let expected = next.insert(number % KEYS, number + KEYS).unwrap_or(number % KEYS);
        assert_eq!(number, expected, "first deliveries keep their order");
    }
    assert_eq!(seen.len(), ids.len());
    println!("{} events were delivered as {} records", ids.len(), records.len());
}
