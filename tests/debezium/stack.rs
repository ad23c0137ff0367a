use std::fs;

use outbox_contracts::{Outbox, OutboxEvent};
use outbox_contracts_tests::{Cluster, Connect, Database, Kafka, Record, eventually_some};
use serde_json::Value;
use uuid::Uuid;

/// Declares an event `{key, body}` on a topic that only one test uses.
macro_rules! event {
    ($name:ident, $aggregate:literal) => {
        #[derive(
            serde::Serialize,
            serde::Deserialize,
            schemars::JsonSchema,
            outbox_contracts::OutboxEvent,
        )]
        #[outbox(aggregate = $aggregate, version = 1)]
        struct $name {
            #[outbox(key)]
            key: String,
            body: serde_json::Value,
        }

        impl $name {
            fn new(key: &str, body: impl Into<serde_json::Value>) -> Self {
                Self { key: key.to_owned(), body: body.into() }
            }
        }
    };
}
pub(crate) use event;

/// The set-up of the manual, on a PostgreSQL server that asks the connector for its password.
pub struct Stack {
    pub worker: Connect,
    pub connector: Value,
    pub kafka: Kafka,
    pub db: Database,
    pub cluster: Cluster,
}

/// The database and the connector's configuration, before any worker runs.
pub async fn migrated(settings: &str) -> (Cluster, Database, Value) {
    let mut cluster = Cluster::start(&["max_slot_wal_keep_size = 5GB"]).await;
    let access = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n";
    fs::write(cluster.data().join("pg_hba.conf"), access).unwrap();
    cluster.restart().await;
    let db = cluster.database().await;
    db.configure(&format!("{settings}\n[debezium]\nheartbeat = '500ms'"));
    db.run(&["migrate", "--inbox"]).await.exits(0);
    db.execute(&format!("ALTER ROLE debezium PASSWORD '{}'", Connect::PASSWORD)).await;
    let connector = db.run(&["connector"]).await.exits(0).json();
    (cluster, db, connector)
}

impl Stack {
    pub async fn start(kafka: Kafka, settings: &str) -> Self {
        let (cluster, db, connector) = migrated(settings).await;
        let worker = Connect::start(&kafka, &connector).await;
        Self { worker, connector, kafka, db, cluster }
    }

    pub async fn commit(&self, outbox: &Outbox, event: &impl OutboxEvent) -> Uuid {
        let mut tx = self.db.pool().begin().await.unwrap();
        let id = outbox.enqueue(&mut tx, event).await.unwrap();
        tx.commit().await.unwrap();
        id
    }

    /// Waits until these events are on the topic, and returns all that it holds.
    pub async fn arrival(&self, aggregate: &str, ids: &[Uuid]) -> Vec<Record> {
        eventually_some(&format!("the events of {aggregate} arrive"), async || {
            let task = self.worker.task().await;
            assert_ne!(task["state"], "FAILED", "{}", task["trace"].as_str().unwrap_or_default());
            let records = self.kafka.records(&format!("outbox.event.{aggregate}")).await;
            let arrived: std::collections::HashSet<Uuid> = records.iter().map(Record::id).collect();
            ids.iter().all(|id| arrived.contains(id)).then_some(records)
        })
        .await
    }

    /// Waits until the connector has confirmed all the WAL that there is now.
    pub async fn confirmation(&self) {
        let now: String = self.db.value("SELECT pg_current_wal_lsn()::text").await;
        let is_past = format!("SELECT confirmed_flush_lsn >= '{now}' FROM pg_replication_slots");
        outbox_contracts_tests::eventually("the slot catches up", async || {
            self.db.value(&is_past).await
        })
        .await;
    }
}
