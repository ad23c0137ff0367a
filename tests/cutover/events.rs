//! A charge in three versions, with and without a sequence, and a consumer that records it.

use outbox_contracts::inbox::{self, Dispatcher, HandlerError, Inbox, Message, Reason, Received};
use outbox_contracts::{Batch, OutboxEvent, Table};
use outbox_contracts_tests::Database;
use serde_json::Value;
use sqlx::PgTransaction;
use uuid::Uuid;

/// `$sequence` is the attribute, if any, that makes `entry` the sequence.
macro_rules! charges {
    ($module:ident $(, $sequence:meta)?) => {
        pub mod $module {
            use outbox_contracts::OutboxEvent;
            use schemars::JsonSchema;
            use serde::{Deserialize, Serialize};

            #[derive(Debug, Serialize, Deserialize, JsonSchema, OutboxEvent)]
            #[outbox(name = "Charged", aggregate = "account", version = 1)]
            pub struct V1 {
                #[outbox(key)]
                pub account: String,
                $(#[$sequence])?
                pub entry: u32,
                pub euros: i64,
            }

            #[derive(Debug, Serialize, Deserialize, JsonSchema, OutboxEvent)]
            #[outbox(name = "Charged", aggregate = "account", version = 2)]
            pub struct V2 {
                #[outbox(key)]
                pub account: String,
                $(#[$sequence])?
                pub entry: u32,
                pub cents: i64,
            }

            #[derive(Debug, Serialize, Deserialize, JsonSchema, OutboxEvent)]
            #[outbox(name = "Charged", aggregate = "account", version = 3, envelope = "nested")]
            pub struct V3 {
                #[outbox(key)]
                pub account: String,
                $(#[$sequence])?
                pub entry: u32,
                pub cents: u64,
            }

            impl From<V1> for V2 {
                fn from(V1 { account, entry, euros }: V1) -> Self {
                    Self { account, entry, cents: euros * 100 }
                }
            }

            impl TryFrom<V2> for V3 {
                type Error = &'static str;

                fn try_from(V2 { account, entry, cents }: V2) -> Result<Self, Self::Error> {
                    let cents = cents.try_into().map_err(|_| "a charge cannot be negative")?;
                    Ok(Self { account, entry, cents })
                }
            }

            /// A charge of `entry` euros, in each version.
            pub fn charge(account: &str, entry: u32) -> (V1, V2, V3) {
                let v1 = || V1 { account: account.to_owned(), entry, euros: entry.into() };
                (v1(), v1().into(), V2::from(v1()).try_into().unwrap())
            }
        }
    };
}

charges!(plain);
charges!(sequenced, outbox(sequence));

pub async fn database() -> Database {
    let db = Database::new().await;
    let table = |name| Table::new("public", name).unwrap();
    db.execute(&outbox_contracts::setup_sql(&table("outbox"), &Default::default())).await;
    db.execute(&inbox::setup_sql(&table("inbox"))).await;
    // No key: only the inbox keeps a charge from being made twice.
    db.execute("CREATE TABLE charges (line serial, account text, cents bigint, event_id uuid)")
        .await;
    db
}

pub fn consumer(db: &Database) -> Dispatcher {
    Dispatcher::new(db.pool().clone(), Inbox::new("bank"))
}

/// The handler of any version.
pub async fn record<E: OutboxEvent>(
    tx: &mut PgTransaction<'_>,
    charge: Received<E>,
) -> Result<(), HandlerError> {
    let event_id = charge.event_id();
    let fields: Value = serde_json::to_value(charge.into_event())?;
    let cents = fields["cents"].as_i64().or(fields["euros"].as_i64().map(|euros| euros * 100));
    let insert = sqlx::query("INSERT INTO charges (account, cents, event_id) VALUES ($1, $2, $3)");
    insert.bind(fields["account"].as_str()).bind(cents).bind(event_id).execute(&mut **tx).await?;
    Ok(())
}

/// Enqueues the batch, and returns its rows as they would be delivered.
pub async fn send(db: &Database, batch: &Batch) -> Vec<Message> {
    let mut tx = db.pool().begin().await.unwrap();
    let ids = batch.enqueue(&mut tx).await.unwrap();
    let select = "SELECT id, payload::text FROM unnest($1) WITH ORDINALITY AS sent (id, place) \
                  JOIN outbox USING (id) ORDER BY place";
    let rows: Vec<(Uuid, String)> =
        sqlx::query_as(select).bind(ids).fetch_all(&mut *tx).await.unwrap();
    tx.commit().await.unwrap();
    rows.into_iter().map(|(id, payload)| Message::new(id, payload)).collect()
}

pub async fn charged(db: &Database, account: &str) -> Vec<i64> {
    db.column(&format!("SELECT cents FROM charges WHERE account = '{account}' ORDER BY line")).await
}

pub async fn reasons(dispatcher: &Dispatcher) -> Vec<Reason> {
    dispatcher.parked(0, 100).await.unwrap().iter().map(|parked| parked.reason).collect()
}
