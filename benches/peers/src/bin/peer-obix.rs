//! Drains a backlog with obix's listener. It only reads: it stores no position and removes no row.

use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use futures_util::StreamExt;
use obix::out::Outbox;
use obix::{EventSequence, MailboxConfig};
use outbox_bench_peers::{Job, Order};

#[tokio::main]
async fn main() -> Result<()> {
    let job = Job::from_arguments().await?;
    sqlx::query(
        "INSERT INTO persistent_outbox_events (payload) SELECT $1 FROM generate_series(1, $2)",
    )
    .bind(sqlx::types::Json(&job.order))
    .bind(i64::try_from(job.events)?)
    .execute(&job.pool)
    .await?;
    job.settle().await?;

    let started = Instant::now();
    let config = MailboxConfig::builder().event_buffer_size(1000).build();
    let outbox = Outbox::<Order>::init(&job.pool, config).await?;
    let mut listener = outbox.listen_persisted(EventSequence::BEGIN);
    for _ in 0..job.events {
        let event = listener.next().await.context("the stream ended early")?;
        std::hint::black_box(event.map_err(|_| anyhow!("an event did not decode"))?);
    }
    println!("{}", started.elapsed().as_secs_f64());
    Ok(())
}
