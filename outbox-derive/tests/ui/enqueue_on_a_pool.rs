use outbox_contracts::OutboxEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order", version = 1)]
struct Placed {
    #[outbox(key)]
    id: u64,
}

async fn on_a_pool(event: Placed, pool: &mut sqlx::PgPool) {
    event.enqueue(pool).await.unwrap();
}

async fn on_a_connection(event: Placed, connection: &mut sqlx::PgConnection) {
    event.enqueue(connection).await.unwrap();
}

fn main() {}
