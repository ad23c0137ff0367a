//! A whole delivery path: a producer's database, real relays, a webhook and a consumer's inbox.

mod webhook;

use outbox_contracts::{Batch, Outbox, OutboxEvent};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::PgTransaction;
use uuid::Uuid;

pub use self::webhook::{Reply, Webhook, drop_connection};
use crate::{Database, Process, eventually};

/// The id under which the webhook's consumer uses its inbox.
pub const CONSUMER: &str = "ledger";
/// How many rejections quarantine an event.
pub const MAX_ATTEMPTS: u32 = 2;

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "account", version = 1)]
struct Stepped {
    #[outbox(key)]
    account: u32,
    step: u32,
}

/// An event, as the `step`th of its account.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub id: Uuid,
    pub account: u32,
    pub step: u32,
}

pub struct Stage {
    pub webhook: Webhook,
    pub producer: Database,
    pub consumer: Database,
}

impl Stage {
    pub async fn new() -> Self {
        Self::set_up(Database::new().await, "").await
    }

    pub async fn with_archive() -> Self {
        Self::set_up(Database::new().await, "[relay]\narchive = true\n").await
    }

    /// Migrates `producer` for polling, with this `outbox.toml`.
    pub async fn set_up(producer: Database, settings: &str) -> Self {
        let consumer = Database::new().await;
        producer.configure(settings);
        producer.run(&["migrate", "--delivery", "polling"]).await.exits(0);
        consumer.run(&["migrate", "--inbox-only"]).await.exits(0);
        Self { webhook: Webhook::start(&consumer).await, producer, consumer }
    }

    /// Starts a relay that sends to the webhook, with a short lease and quick retries.
    pub fn relay(&self, name: &str, more_args: &[&str]) -> Process {
        let mut command = self.producer.command(&["relay", "--sink", "http", "--name", name]);
        command.args(["--url", self.webhook.url(), "--max-attempts", &MAX_ATTEMPTS.to_string()]);
        command.args(["--lease", "1s", "--min-backoff", "10ms", "--max-backoff", "200ms"]);
        command.env("DATABASE_URL", format!("{}?application_name=relay", self.producer.url()));
        if !more_args.contains(&"--listen") {
            command.args(["--listen", "off"]);
        }
        Process::spawn(command.args(more_args))
    }

    /// Commits these steps of one account.
    pub async fn commit(&self, account: u32, steps: impl IntoIterator<Item = u32>) -> Vec<Entry> {
        let mut tx = self.producer.pool().begin().await.unwrap();
        let steps: Vec<_> = steps.into_iter().map(|step| (account, step)).collect();
        let entries = enqueue(&mut tx, &steps).await;
        tx.commit().await.unwrap();
        entries
    }

    /// How many events are in the outbox or held.
    pub async fn undelivered(&self) -> i64 {
        let sql = "SELECT (SELECT count(*) FROM outbox) + (SELECT count(*) FROM outbox_held)";
        self.producer.value(sql).await
    }

    pub async fn until_drained(&self) {
        eventually("the outbox is empty", async || self.undelivered().await == 0).await;
    }

    /// Waits until nothing is left but this many quarantined events.
    pub async fn until_quarantined(&self, events: i64) {
        let sql = "SELECT count(*) FROM outbox_held JOIN outbox_blocked \
                   USING (aggregateid, aggregatetype) WHERE retry_at IS NULL";
        eventually("only quarantined events are left", async || {
            self.producer.value::<i64>(sql).await == events && self.undelivered().await == events
        })
        .await;
    }

    /// The event of each effect that the consumer has committed, in the order of the ids.
    pub async fn effects(&self) -> Vec<Uuid> {
        self.consumer.column("SELECT event_id FROM effects ORDER BY event_id").await
    }
}

/// Enqueues `(account, step)` pairs.
pub async fn enqueue(tx: &mut PgTransaction<'_>, steps: &[(u32, u32)]) -> Vec<Entry> {
    let mut batch = Batch::new();
    for &(account, step) in steps {
        batch.push(&Stepped { account, step }).unwrap();
    }
    let ids = Outbox::default().enqueue_batch(tx, &batch).await.unwrap();
    ids.into_iter().zip(steps).map(|(id, &(account, step))| Entry { id, account, step }).collect()
}

pub fn ids(entries: &[Entry]) -> Vec<Uuid> {
    entries.iter().map(|entry| entry.id).collect()
}
