//! The database goes away and comes back.

use outbox_contracts::relay::{Drained, SinkError};
use outbox_contracts_tests::{Cluster, Database, eventually, output, postgres_program};

use crate::support::*;

#[tokio::test]
async fn delivery_resumes_after_a_restart_and_after_a_crash() {
    let mut cluster = Cluster::start(&[]).await;
    let (database, sink) = (set_up(cluster.database().await).await, Recorder::new());
    cluster.stop().await;
    let running = Running::start(relay(&database, sink.clone()).batch_size(2));
    eventually("it waits for the database", async || running.snapshot().reconnects > 0).await;
    cluster.restart().await;

    for (round, crashes) in [(0, false), (1, true)] {
        fill(&database, round * 2000..(round + 1) * 2000, 20).await;
        eventually("delivery is under way", async || sink.accepted().len() as i64 > round * 2000)
            .await;
        if crashes {
            cluster.crash().await
        } else {
            cluster.stop().await
        }
        eventually("it notices", async || !running.snapshot().database_up).await;
        cluster.restart().await;
        wait_for_count(&database, "outbox", 0).await;
    }
    fill(&database, 4000..4020, 20).await;

    wait_for_count(&database, "outbox", 0).await;
    assert_complete(sink.accepted(), 4020);
    assert!(running.snapshot().database_up);
}

#[tokio::test]
async fn delivery_resumes_after_dump_and_restore() {
    let (original, sink) = (outbox().await, Recorder::new());
    fill(&original, 0..100, 10).await;
    sink.fail_on(55, SinkError::rejected("no"));
    drain(relay(&original, sink.clone())).await.unwrap();
    fill(&original, 100..200, 10).await;

    let restored = Database::new().await;
    let dump = original.folder().join("dump");
    output(postgres_program("pg_dump").args(["-Fc", "-d", &original.url(), "-f"]).arg(&dump))
        .exits(0);
    output(postgres_program("pg_restore").args(["-d", &restored.url()]).arg(&dump)).exits(0);
    fill(&restored, 200..300, 10).await;

    assert_eq!(drain(relay(&restored, sink.clone())).await.unwrap(), Drained::AllButQuarantined);
    assert_eq!(sink.numbers("k5"), [5, 15, 25, 35, 45]);
    sink.answer(|_| Ok(()));
    restored.execute("UPDATE outbox_blocked SET attempts = 0, retry_at = now()").await;
    assert_eq!(drain(relay(&restored, sink.clone())).await.unwrap(), Drained::Everything);
    assert_complete(sink.accepted(), 300);
}
