//! A consumer from before the adoption. It has no inbox, so it notices a repeat.

use std::sync::{Arc, Mutex};

use outbox_contracts_tests::{Kafka, eventually};
use rdkafka::Message;
use rdkafka::consumer::{Consumer, StreamConsumer};
use tokio::task::JoinHandle;

pub struct OldConsumer {
    seen: Arc<Mutex<Vec<(String, i64)>>>,
    task: JoinHandle<()>,
}

impl OldConsumer {
    /// `read` takes a message's value to the event's key and number, and panics on a strange one.
    pub async fn start(kafka: &Kafka, topic: &str, read: fn(&[u8]) -> (String, i64)) -> Self {
        kafka.create_topic(topic, 1).await;
        let mut config = kafka.client_config();
        config.set("group.id", topic).set("auto.offset.reset", "earliest");
        let consumer: StreamConsumer = config.create().unwrap();
        consumer.subscribe(&[topic]).unwrap();
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = seen.clone();
        let task = tokio::spawn(async move {
            loop {
                let Ok(message) = consumer.recv().await else { continue };
                let (key, number) = read(message.payload().unwrap());
                assert_eq!(message.key(), Some(key.as_bytes()));
                log.lock().unwrap().push((key, number));
            }
        });
        Self { seen, task }
    }

    pub async fn wait_for(&self, count: i64) {
        eventually(&format!("the old consumer has {count} events"), async || {
            assert!(!self.task.is_finished(), "the old consumer has failed");
            self.seen.lock().unwrap().len() as i64 >= count
        })
        .await;
    }

    /// Asserts that it got the events `0..total` once each, and those of one key in order.
    pub async fn assert_got_each_once(self, total: i64) {
        self.wait_for(total).await;
        self.task.abort();
        let mut seen = self.seen.lock().unwrap().clone();
        seen.sort_by(|left, right| left.0.cmp(&right.0));
        assert!(seen.is_sorted(), "{seen:?}");
        let mut numbers: Vec<_> = seen.into_iter().map(|(_, number)| number).collect();
        numbers.sort_unstable();
        assert_eq!(numbers, (0..total).collect::<Vec<_>>());
    }
}
