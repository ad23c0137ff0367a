//! Enqueue against the INSERT that a team would write itself.

use outbox_contracts::{Batch, OutboxEvent};
use serde::Serialize;
use sqlx::{Connection, PgConnection};

use crate::measure::{Results, percentile, seconds};
use crate::orders::{self, OrderPlaced, order};

#[derive(Clone, Copy)]
enum Writer {
    Enqueue,
    ByHand,
    Batch,
}

pub async fn run(results: &mut Results) {
    let cluster = orders::cluster().await;
    let database = orders::migrated(&cluster, "polling").await;
    let mut connection = database.connect().await;
    // The disk's pace drifts within a second, so the sides take turns transaction by transaction.
    let mut rates = async |writers: [Writer; 2], events: u64, transactions: usize| {
        database.execute("TRUNCATE outbox").await;
        let mut times = [Vec::new(), Vec::new()];
        for turn in 0..2 * transactions {
            let side = (turn + turn / 2) % 2;
            times[side].push(seconds(write(&mut connection, writers[side], events)).await);
        }
        times.map(|times| events as f64 / percentile(times, 50))
    };

    let [ours, by_hand] = rates([Writer::Enqueue, Writer::ByHand], 100, 200).await;
    let from = format!("{ours:.0} events/s against {by_hand:.0}, 100 to a transaction");
    results.ratio("enqueue_rate", ours / by_hand, &from);
    let [ours, by_hand] = rates([Writer::Enqueue, Writer::ByHand], 1, 3000).await;
    results.note(&format!("one to a transaction: {ours:.0} events/s against {by_hand:.0}"));

    let [batch, looped] = rates([Writer::Batch, Writer::Enqueue], 100, 200).await;
    results.ratio(
        "batch_speedup",
        batch / looped,
        &format!("{batch:.0} events/s against {looped:.0}"),
    );
}

#[derive(Serialize)]
struct Envelope<'a> {
    r#type: &'a str,
    version: u32,
    #[serde(flatten)]
    event: &'a OrderPlaced,
}

async fn write(connection: &mut PgConnection, writer: Writer, events: u64) {
    let mut tx = connection.begin().await.unwrap();
    let mut batch = Batch::new();
    for event in (0..events).map(order) {
        match writer {
            Writer::Enqueue => _ = event.enqueue(&mut tx).await.unwrap(),
            Writer::Batch => _ = batch.push(&event).unwrap(),
            Writer::ByHand => {
                let insert = sqlx::query(
                    "INSERT INTO outbox (id, aggregatetype, aggregateid, type, payload) \
                     VALUES ($1, 'order', $2, 'OrderPlaced', $3)",
                );
                let payload = Envelope { r#type: "OrderPlaced", version: 1, event: &event };
                let insert = insert.bind(uuid::Uuid::now_v7()).bind(event.order_id.to_string());
                insert.bind(sqlx::types::Json(payload)).execute(&mut *tx).await.unwrap();
            }
        }
    }
    batch.enqueue(&mut tx).await.unwrap();
    tx.commit().await.unwrap();
}
