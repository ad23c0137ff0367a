//! The manual's consumer loops, two at a time, which are dropped in the middle of their work.

#[path = "loops/nats.rs"]
mod nats_loop;
#[path = "loops/rabbitmq.rs"]
mod rabbitmq_loop;
#[path = "loops/redis.rs"]
mod redis_loop;
#[path = "loops/sqs.rs"]
mod sqs_loop;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use lapin::types::{AMQPValue, FieldTable};
use outbox_contracts::OutboxEvent;
use outbox_contracts::inbox::{Consumer, Dispatcher, HandlerError, Inbox, Received};
use outbox_contracts_tests::{Program, eventually, repository};
use redis::AsyncTypedCommands;
use sqlx::PgTransaction;

use crate::outbox::Outbox;
use crate::target::{Target, topic};

const EVENTS: i64 = 150;

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order", version = 1)]
pub struct Counted {
    #[outbox(key)]
    key: String,
    n: i64,
}

/// Notes each event in `effects`. The first try of one event fails.
pub async fn dispatcher(outbox: &Outbox) -> Dispatcher {
    outbox.0.run(&["migrate", "--inbox-only"]).await.exits(0);
    outbox.0.execute("CREATE TABLE effects (place serial, key text, n bigint)").await;
    let has_failed = Arc::new(AtomicBool::new(false));
    Dispatcher::new(outbox.0.pool().clone(), Inbox::new("billing")).on(
        async move |tx: &mut PgTransaction<'_>,
                    event: Received<Counted>|
                    -> Result<(), HandlerError> {
            let insert = sqlx::query("INSERT INTO effects (key, n) VALUES ($1, $2)");
            insert.bind(&event.key).bind(event.n).execute(&mut **tx).await?;
            if event.n == 7 && !has_failed.swap(true, Relaxed) {
                Err(std::io::Error::other("not this time"))?;
            }
            Ok(())
        },
    )
}

#[test]
fn the_manual_links_to_these_loops() {
    let page = std::fs::read_to_string(repository().join("docs/brokers.md")).unwrap();
    for broker in ["nats", "rabbitmq", "redis", "sqs"] {
        assert!(page.contains(&format!("(../tests/brokers/loops/{broker}.rs)")), "{broker}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn nats() {
    let target = Target::broker(Program::Nats).await;
    target.create("order").await;
    consume(&target, async |consumer| {
        nats_loop::consume(consumer, target.server().nats().await, "order").await
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn rabbitmq() {
    let target = Target::broker(Program::RabbitMq).await;
    let mut arguments = FieldTable::default();
    arguments.insert("x-single-active-consumer".into(), AMQPValue::Boolean(true));
    arguments.insert("x-queue-type".into(), AMQPValue::LongString("quorum".into()));
    target.create_queue("order", arguments).await;
    consume(&target, async |consumer| {
        rabbitmq_loop::consume(consumer, target.server().rabbitmq().await, "order").await
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn redis() {
    let (target, stream) = (Target::broker(Program::Redis).await, topic("order"));
    target.server().redis().await.xgroup_create_mkstream(&stream, "billing", 0).await.unwrap();
    consume(&target, async |consumer| {
        redis_loop::consume(consumer, target.server().redis().await, &stream).await
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn sqs() {
    let target = Target::broker(Program::ElasticMq).await;
    target.create("order").await;
    let queue = target.queue_url("order");
    consume(&target, async |consumer| {
        sqs_loop::consume(consumer, target.server().sqs(), &queue).await
    })
    .await;
}

async fn consume(target: &Target, run: impl AsyncFn(Consumer) -> anyhow::Result<()>) {
    let outbox = Outbox::new(&target.settings()).await;
    outbox.fill("order", 0..EVENTS, 4).await;
    outbox.drain().await.exits(0);
    let dispatcher = Arc::new(dispatcher(&outbox).await);
    let instance = async || run(Consumer::start(Arc::clone(&dispatcher)).await?).await;
    // Redis keeps no order among the readers of a group.
    let has_second = target.name() != "redis";
    let mut oldest = Box::pin(instance());
    for goal in [EVENTS / 5, 2 * EVENTS / 5, EVENTS] {
        // It joins once the other is at work, and takes over when that is dropped.
        let mut next = Box::pin(instance());
        for (goal, runs_next) in [(goal - EVENTS / 10, false), (goal, has_second)] {
            tokio::select! {
                ended = &mut oldest => panic!("{ended:?}"),
                ended = &mut next, if runs_next => panic!("{ended:?}"),
                () = eventually("more are applied", async || outbox.count("effects").await >= goal) => {}
            }
        }
        oldest = next;
    }
    let applied: Vec<i64> = outbox.0.column("SELECT n FROM effects ORDER BY key, place").await;
    let expected = (0..4).flat_map(|key| (key..EVENTS).step_by(4));
    assert_eq!(applied, expected.collect::<Vec<_>>());
}
