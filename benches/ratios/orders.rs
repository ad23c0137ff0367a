//! The event and the server that every database benchmark uses.

use outbox_contracts::{Batch, OutboxEvent};
use outbox_contracts_tests::{Cluster, Database};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// About 230 bytes as delivered.
#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[serde(rename_all = "camelCase")]
#[outbox(aggregate = "order", version = 1)]
pub struct OrderPlaced {
    #[outbox(key)]
    pub order_id: u64,
    pub customer: String,
    pub total_cents: i64,
    pub note: String,
}

pub fn order(order_id: u64) -> OrderPlaced {
    OrderPlaced {
        order_id,
        customer: "0198c0de-7a11-7000-8000-00000000002a".to_owned(),
        total_cents: 4200,
        note: "Leave the parcel with the neighbours if nobody answers, and ring twice.".to_owned(),
    }
}

/// A server that is as durable as PostgreSQL's defaults make it.
pub async fn cluster() -> Cluster {
    Cluster::start(&["fsync = on", "synchronous_commit = on"]).await
}

pub async fn migrated(cluster: &Cluster, delivery: &str) -> Database {
    let database = cluster.database().await;
    database.run(&["migrate", "--delivery", delivery]).await.exits(0);
    database
}

/// Commits `events` events, spread over `aggregates` keys, in transactions of 1,000.
pub async fn fill(database: &Database, events: u64, aggregates: u64) {
    for first in (0..events).step_by(1000) {
        let numbers = first..events.min(first + 1000);
        let batch: Batch = numbers.map(|n| order(n % aggregates).encode().unwrap()).collect();
        let mut tx = database.pool().begin().await.unwrap();
        batch.enqueue(&mut tx).await.unwrap();
        tx.commit().await.unwrap();
    }
    database.execute("VACUUM ANALYZE").await;
    database.execute("CHECKPOINT").await;
}
