//! The running loop: dispatch, store the offset, and hold back partitions that fail.
//!
//! A failed record is kept in memory and its partition paused, so the loop goes on polling and
//! stays in its group. Nothing relies on the pause, which a rebalance may undo: a record that
//! arrives all the same queues behind the failed one, so no offset is stored past it.

use std::collections::{HashMap, VecDeque};
use std::pin::pin;
use std::time::Duration;

use rdkafka::TopicPartitionList;
use rdkafka::consumer::{Consumer, StreamConsumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use tokio::time::{Instant, sleep_until};

use super::record::{Partition, Record};
use super::{ConsumerError, RetryPolicy};
use crate::causes::with_causes;
use crate::inbox::{Dispatcher, InboxError};

/// Keeps the sum of now and any delay within what a clock can hold.
const LONGEST_DELAY: Duration = Duration::from_secs(365 * 24 * 60 * 60);
const ZSTD_HELP: &str = "if the topic holds zstd, depend on rdkafka with its feature `zstd`";

pub struct Session<'a> {
    client: &'a StreamConsumer,
    dispatcher: &'a Dispatcher,
    retry: RetryPolicy,
    held: HashMap<Partition, Held>,
}

/// The unsettled records of a paused partition, and how the first of them has fared.
struct Held {
    records: VecDeque<Record>,
    failures: Failures,
    due: Instant,
}

#[derive(Clone, Copy, Default)]
struct Failures {
    all: u32,
    /// An outage of the database is not the message's fault, and uses up no attempt.
    of_handler: u32,
}

impl<'a> Session<'a> {
    pub fn new(client: &'a StreamConsumer, dispatcher: &'a Dispatcher, retry: RetryPolicy) -> Self {
        Self { client, dispatcher, retry, held: HashMap::new() }
    }

    pub async fn run(mut self, shutdown: impl Future) -> Result<(), ConsumerError> {
        let mut shutdown = pin!(shutdown);
        loop {
            let step = tokio::select! {
                biased;
                _ = &mut shutdown => return Ok(()),
                step = self.next_step() => step,
            };
            match step {
                Step::Retry(partition) => self.retry(partition).await?,
                Step::Read(Ok(record)) => self.accept(record).await?,
                Step::Read(Err(error @ KafkaError::MessageConsumptionFatal(_))) => {
                    return Err(ConsumerError::from_client(error));
                }
                // librdkafka fetches such a batch again for ever, or skips it, and then a later
                // offset would be stored.
                Step::Read(Err(KafkaError::MessageConsumption(
                    code @ (Code::NotImplemented | Code::BadCompression | Code::BadMessage),
                ))) => {
                    let reason = format!("cannot decode a batch of records: {code}; {ZSTD_HELP}");
                    return Err(ConsumerError::Kafka { source: reason.into() });
                }
                Step::Read(Err(error)) => tracing::warn!(%error, "cannot read from Kafka for now"),
            }
        }
    }

    /// Chooses at random when both are ready, so that neither starves the other.
    async fn next_step(&self) -> Step {
        let retry = async {
            let (partition, held) = self.held.iter().min_by_key(|(_, held)| held.due)?;
            sleep_until(held.due).await;
            Some(partition.clone())
        };
        tokio::select! {
            Some(partition) = retry => Step::Retry(partition),
            record = self.client.recv() => Step::Read(record.map(Record::from)),
        }
    }

    async fn accept(&mut self, record: Record) -> Result<(), ConsumerError> {
        if let Some(held) = self.held.get_mut(&record.partition) {
            log_failure("pause", self.client.pause(&list_of(&record.partition)));
            held.records.push_back(record);
        } else if let Some(failures) = self.attempt(&record, Failures::default()).await? {
            log_failure("pause", self.client.pause(&list_of(&record.partition)));
            self.hold(record.partition.clone(), VecDeque::from([record]), failures);
        }
        Ok(())
    }

    async fn retry(&mut self, partition: Partition) -> Result<(), ConsumerError> {
        let Some(Held { mut records, mut failures, .. }) = self.held.remove(&partition) else {
            return Ok(());
        };
        if self.was_revoked(&partition) {
            // Its next owner starts at the committed offset, which is not past these records.
            records.clear();
        }
        if let Some(record) = records.front() {
            failures = self.attempt(record, failures).await?.unwrap_or_else(|| {
                records.pop_front();
                Failures::default()
            });
        }
        if records.is_empty() {
            log_failure("resume", self.client.resume(&list_of(&partition)));
        } else {
            self.hold(partition, records, failures);
        }
        Ok(())
    }

    fn hold(&mut self, partition: Partition, records: VecDeque<Record>, failures: Failures) {
        let delay = match failures.all {
            0 => Duration::ZERO,
            count => self.retry.delay_after(count).min(LONGEST_DELAY),
        };
        self.held.insert(partition, Held { records, failures, due: Instant::now() + delay });
    }

    /// Returns the record's failures so far, or `None` once it is settled.
    async fn attempt(
        &self,
        record: &Record,
        mut failures: Failures,
    ) -> Result<Option<Failures>, ConsumerError> {
        let Record { partition, offset, message } = record;
        let origin = message.origin().unwrap_or_default();
        let attempt = failures.of_handler.saturating_add(1);
        let settled = if self.retry.max_attempts.is_some_and(|max| attempt >= max) {
            self.dispatcher.dispatch_or_park(message).await
        } else {
            self.dispatcher.dispatch(message).await
        };
        let error = match settled {
            Ok(outcome) => {
                tracing::debug!(origin, ?outcome, "settled a message");
                // This fails if the partition has moved. Its new owner then finds a duplicate.
                let stored = self.client.store_offset(&partition.topic, partition.number, *offset);
                log_failure("store the offset of", stored);
                return Ok(None);
            }
            Err(error @ InboxError::Handler { .. }) => {
                failures.of_handler = attempt;
                error
            }
            Err(error @ InboxError::Database { .. }) => error,
            Err(source) => {
                return Err(ConsumerError::Stopped {
                    origin: origin.to_owned(),
                    source: source.into(),
                });
            }
        };
        failures.all = failures.all.saturating_add(1);
        let error = with_causes(&error);
        tracing::warn!(origin, failures = failures.all, error, "will retry a message");
        Ok(Some(failures))
    }

    fn was_revoked(&self, partition: &Partition) -> bool {
        let assigned = self.client.assignment();
        assigned.is_ok_and(|list| list.find_partition(&partition.topic, partition.number).is_none())
    }
}

enum Step {
    Retry(Partition),
    Read(KafkaResult<Record>),
}

fn list_of(partition: &Partition) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    list.add_partition(&partition.topic, partition.number);
    list
}

fn log_failure(action: &str, result: KafkaResult<()>) {
    if let Err(error) = result {
        tracing::warn!(%error, "cannot {action} a partition");
    }
}
