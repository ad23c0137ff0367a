//! Drains a backlog with outbox-postgres: two workers, since it advises several, and large batches.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use outbox_bench_peers::{Job, Order};
use outbox_core::prelude::*;
use outbox_postgres::PostgresOutbox;
use tokio::sync::{Semaphore, watch};

const WORKERS: usize = 2;

struct Count(Arc<Semaphore>);

#[async_trait::async_trait]
impl Transport<Order> for Count {
    async fn publish(&self, event: Event<Order>) -> Result<(), OutboxError> {
        std::hint::black_box(event);
        self.0.add_permits(1);
        Ok(())
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let job = Job::from_arguments().await?;
    sqlx::query(
        "INSERT INTO outbox_events (event_type, payload) \
         SELECT 'OrderPlaced', $1 FROM generate_series(1, $2)",
    )
    .bind(sqlx::types::Json(&job.order))
    .bind(i64::try_from(job.events)?)
    .execute(&job.pool)
    .await?;
    job.settle().await?;

    let mut config = OutboxConfig::<Order>::default();
    config.batch_size = 1000;
    let config = Arc::new(config);
    let delivered = Arc::new(Semaphore::new(0));
    let (_stop, stopped) = watch::channel(false);

    let started = Instant::now();
    for _ in 0..WORKERS {
        let manager = OutboxManagerBuilder::new()
            .storage(Arc::new(PostgresOutbox::new(job.pool.clone(), config.clone())))
            .publisher(Arc::new(Count(delivered.clone())))
            .config(config.clone())
            .shutdown_rx(stopped.clone())
            .build()?;
        tokio::spawn(manager.run());
    }
    drop(delivered.acquire_many(u32::try_from(job.events)?).await?);
    println!("{}", started.elapsed().as_secs_f64());
    Ok(())
}
