use outbox_contracts::{Batch, Outbox};
use outbox_contracts_tests::eventually;

use crate::{database_with, noted};

const WAITERS: &str = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";

#[tokio::test]
async fn the_aggregate_lock_makes_seq_follow_commit_order() {
    for second_is_a_batch in [false, true] {
        let database = database_with("").await;
        let outbox = Outbox::default().lock_aggregates(true);
        let mut first = database.pool().begin().await.unwrap();
        outbox.enqueue(&mut first, &noted("hot", "first a")).await.unwrap();

        let second = async {
            let mut tx = database.pool().begin().await.unwrap();
            outbox.enqueue(&mut tx, &noted("cold", "not held up")).await.unwrap();
            let event = noted("hot", "second");
            if second_is_a_batch {
                outbox.enqueue_batch(&mut tx, Batch::new().push(&event).unwrap()).await.unwrap();
            } else {
                outbox.enqueue(&mut tx, &event).await.unwrap();
            }
            tx.commit().await.unwrap();
        };
        let finish_first = async {
            eventually("the second writer waits", async || {
                database.value::<i64>(WAITERS).await == 1
            })
            .await;
            outbox.enqueue(&mut first, &noted("hot", "first b")).await.unwrap();
            first.commit().await.unwrap();
        };
        tokio::join!(second, finish_first);

        let notes =
            database.column::<String>("SELECT payload->>'note' FROM outbox ORDER BY seq").await;
        assert_eq!(notes, ["first a", "not held up", "first b", "second"]);
    }
}

#[tokio::test]
async fn batches_in_opposite_order_do_not_deadlock() {
    let database = database_with("").await;
    let outbox = Outbox::default().lock_aggregates(true);
    let write = async |keys: Vec<u32>| {
        let mut batch = Batch::new();
        for key in keys {
            batch.push(&noted(&key.to_string(), "")).unwrap();
        }
        for _ in 0..20 {
            let mut tx = database.pool().begin().await.unwrap();
            outbox.enqueue_batch(&mut tx, &batch).await.unwrap();
            tx.commit().await.unwrap();
        }
    };
    tokio::join!(write((0..200).collect()), write((0..200).rev().collect()));
    assert_eq!(database.value::<i64>("SELECT count(*) FROM outbox").await, 8000);
}
