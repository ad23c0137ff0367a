//! The relay and Debezium, each draining the same backlog into the same broker.

use std::time::Duration;

use outbox_contracts_tests::{Connect, Database, Kafka, Process};
use rdkafka::consumer::{BaseConsumer, Consumer};

use crate::measure::{Results, peak_mib, seconds};
use crate::orders;

const BACKLOG: u64 = 100_000;
const AGGREGATES: u64 = 10_000;
const TOPIC: &str = "outbox.event.order";
const PARTITIONS: i32 = 3;
/// Larger batches and queues, as Debezium's and Kafka's documentation advise for throughput.
const DEBEZIUM_TUNING: [(&str, &str); 5] = [
    ("max.batch.size", "8192"),
    ("max.queue.size", "32768"),
    ("poll.interval.ms", "10"),
    ("producer.override.batch.size", "262144"),
    ("producer.override.linger.ms", "5"),
];

pub async fn run(results: &mut Results) {
    let kafka = Kafka::shared().await;
    kafka.create_topic(TOPIC, PARTITIONS).await;
    let topic = Topic(kafka.client_config().create().unwrap());

    // A server each, since a slot also has to read the WAL of its server's other databases.
    let (for_debezium, for_relay) = (orders::cluster().await, orders::cluster().await);
    let captured = orders::migrated(&for_debezium, "debezium").await;
    let polled = orders::migrated(&for_relay, "polling").await;
    let mut connector = captured.run(&["connector"]).await.exits(0).json();
    for (name, value) in DEBEZIUM_TUNING {
        connector["config"][name] = value.into();
    }
    let mut worker = Connect::start(&kafka, &connector).await;
    for _warm_up in 0..3 {
        debezium_rate(&captured, &mut worker, &topic).await;
    }

    let mut relay_peak = 0.0_f64;
    let [ours, theirs] = results
        .medians([true, false], async |is_relay| {
            if !is_relay {
                return debezium_rate(&captured, &mut worker, &topic).await;
            }
            let (rate, peak) = relay_rate(&polled, &kafka, &topic, BACKLOG, AGGREGATES).await;
            relay_peak = relay_peak.max(peak);
            rate
        })
        .await;
    results.ratio(
        "relay_vs_debezium",
        ours / theirs,
        &format!("{ours:.0} events/s against {theirs:.0}"),
    );
    let (hot, _) = relay_rate(&polled, &kafka, &topic, 5000, 1).await;
    results.note(&format!("one hot aggregate: {hot:.0} events/s"));
    let worker_peak = peak_mib(worker.process().id()).unwrap();
    let from = format!("{relay_peak:.0} MiB against {worker_peak:.0} MiB");
    results.ratio("relay_memory", relay_peak / worker_peak, &from);
}

async fn debezium_rate(database: &Database, worker: &mut Connect, topic: &Topic) -> f64 {
    let goal = topic.records() + BACKLOG;
    worker.process().pause();
    database.execute("TRUNCATE outbox").await;
    orders::fill(database, BACKLOG, AGGREGATES).await;
    worker.process().resume();
    BACKLOG as f64 / seconds(topic.reaches(goal)).await
}

/// The rate, with the process's start-up counted, and its peak memory in MiB.
async fn relay_rate(
    database: &Database,
    kafka: &Kafka,
    topic: &Topic,
    events: u64,
    aggregates: u64,
) -> (f64, f64) {
    let goal = topic.records() + events;
    orders::fill(database, events, aggregates).await;
    let arguments =
        ["relay", "--sink", "kafka", "--brokers", &kafka.bootstrap(), "--listen", "off"];
    let mut relay = Process::spawn(&mut database.command(&arguments));
    let rate = events as f64 / seconds(topic.reaches(goal)).await;
    let peak = peak_mib(relay.id()).unwrap();
    relay.terminate().await.exits(0);
    (rate, peak)
}

struct Topic(BaseConsumer);

impl Topic {
    fn records(&self) -> u64 {
        let end = |partition| self.0.fetch_watermarks(TOPIC, partition, Duration::from_secs(30));
        (0..PARTITIONS).map(|partition| end(partition).unwrap().1.unsigned_abs()).sum()
    }

    async fn reaches(&self, records: u64) {
        let wait = async {
            while self.records() < records {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(300), wait).await.expect("the backlog arrives");
    }
}
