//! What the two outbox peers share. Each is run as `PEER DATABASE_URL MIGRATIONS EVENTS PAYLOAD`,
//! fills its own tables, and prints the seconds that it took to hand over every event.

use std::path::Path;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use sqlx::PgPool;

/// The driver's payload. Both peers decode what they deliver, and are fastest with a struct.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Order {
    r#type: String,
    version: u32,
    order_id: u64,
    customer: String,
    total_cents: i64,
    note: String,
}

pub struct Job {
    pub pool: PgPool,
    pub events: usize,
    pub order: Order,
}

impl Job {
    /// Reads the arguments and applies the peer's own migrations.
    pub async fn from_arguments() -> Result<Self> {
        let arguments: Vec<String> = std::env::args().skip(1).collect();
        let [url, migrations, events, payload] = arguments.as_slice() else {
            bail!("expected DATABASE_URL MIGRATIONS EVENTS PAYLOAD");
        };
        let pool = PgPool::connect(url).await?;
        sqlx::migrate::Migrator::new(Path::new(migrations)).await?.run(&pool).await?;
        Ok(Self { pool, events: events.parse()?, order: serde_json::from_str(payload)? })
    }

    /// Leaves the filled tables as the driver leaves ours.
    pub async fn settle(&self) -> Result<()> {
        for statement in ["VACUUM ANALYZE", "CHECKPOINT"] {
            sqlx::raw_sql(statement).execute(&self.pool).await?;
        }
        Ok(())
    }
}
