//! The running loop: dispatch, store the offset, and hold back partitions that fail.
//!
//! A failed record is kept in memory and its partition paused, so the loop goes on polling and
//! stays in its group. Nothing relies on the pause, which a rebalance may undo: a record that
//! arrives all the same queues behind the failed one, so no offset is stored past it.

use std::collections::{HashMap, VecDeque};
use std::pin::pin;
use std::time::Duration;

use outbox_tables::with_causes;
use rdkafka::TopicPartitionList;
use rdkafka::consumer::{Consumer, StreamConsumer};
use rdkafka::error::{KafkaError, KafkaResult};
use tokio::time::{Instant, sleep_until};

use super::errors::{ConsumerError, ErrorWatcher};
use super::record::{Partition, Record};
use crate::backoff::Backoff;
use crate::inbox::protocol::Limits;
use crate::inbox::{Dispatcher, Pool};

/// How often to look for parked messages that are due.
const REQUEST_INTERVAL: Duration = Duration::from_secs(2);

pub type Client = StreamConsumer<ErrorWatcher>;

#[derive(Clone, Copy, Debug)]
pub struct RetryPolicy {
    pub backoff: Backoff,
    pub max_attempts: Option<u32>,
}

pub struct Session<'a, P: Pool> {
    client: &'a Client,
    dispatcher: &'a Dispatcher<P>,
    retry: RetryPolicy,
    paused: HashMap<Partition, PausedPartition>,
    requests_due: Instant,
}

/// The unsettled records of a paused partition, and how the first of them has fared.
struct PausedPartition {
    records: VecDeque<Record>,
    failures: u32,
    due: Instant,
}

impl<'a, P: Pool> Session<'a, P> {
    pub fn new(client: &'a Client, dispatcher: &'a Dispatcher<P>, retry: RetryPolicy) -> Self {
        Self { client, dispatcher, retry, paused: HashMap::new(), requests_due: Instant::now() }
    }

    pub async fn run(mut self, shutdown: impl Future) -> Result<(), ConsumerError<P::Error>> {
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
                Step::Read(Err(error)) => {
                    // Any other error passes, and the watcher has logged it.
                    if let Some(reason) = self.client.context().undecodable_batch(&error) {
                        return Err(ConsumerError::Kafka { source: reason.into() });
                    }
                }
                Step::RequestedRetries => self.retry_requested().await,
            }
        }
    }

    /// Chooses at random among those that are ready, so that none starves another.
    async fn next_step(&self) -> Step {
        let retry = async {
            let (partition, held) = self.paused.iter().min_by_key(|(_, held)| held.due)?;
            sleep_until(held.due).await;
            Some(partition.clone())
        };
        tokio::select! {
            Some(partition) = retry => Step::Retry(partition),
            () = sleep_until(self.requests_due) => Step::RequestedRetries,
            record = self.client.recv() => Step::Read(record.map(Record::from)),
        }
    }

    async fn retry_requested(&mut self) {
        let began = Instant::now();
        let retried = self.dispatcher.retry_requested().await.unwrap_or_else(|error| {
            tracing::warn!(error = with_causes(&error), "cannot retry parked messages for now");
            0
        });
        // More may be waiting behind those. They get half of the time, and new records the rest.
        let pause = if retried > 0 { began.elapsed() } else { REQUEST_INTERVAL };
        self.requests_due = Instant::now() + pause.min(REQUEST_INTERVAL);
    }

    async fn accept(&mut self, record: Record) -> Result<(), ConsumerError<P::Error>> {
        if let Some(held) = self.paused.get_mut(&record.partition) {
            log_failure("pause", self.client.pause(&list_of(&record.partition)));
            held.records.push_back(record);
        } else if let Some(failures) = self.attempt(&record, 0).await? {
            log_failure("pause", self.client.pause(&list_of(&record.partition)));
            self.hold(record.partition.clone(), VecDeque::from([record]), failures);
        }
        Ok(())
    }

    async fn retry(&mut self, partition: Partition) -> Result<(), ConsumerError<P::Error>> {
        let Some(PausedPartition { mut records, mut failures, .. }) =
            self.paused.remove(&partition)
        else {
            return Ok(());
        };
        if self.was_revoked(&partition) {
            // Its next owner starts at the committed offset, which is not past these records.
            records.clear();
        }
        if let Some(record) = records.front() {
            failures = self.attempt(record, failures).await?.unwrap_or_else(|| {
                records.pop_front();
                0
            });
        }
        if records.is_empty() {
            log_failure("resume", self.client.resume(&list_of(&partition)));
        } else {
            self.hold(partition, records, failures);
        }
        Ok(())
    }

    fn hold(&mut self, partition: Partition, records: VecDeque<Record>, failures: u32) {
        let delay = match failures {
            0 => Duration::ZERO,
            count => self.retry.backoff.longest_delay(count),
        };
        self.paused
            .insert(partition, PausedPartition { records, failures, due: Instant::now() + delay });
    }

    /// Returns the record's failures so far, or `None` once it is settled.
    async fn attempt(
        &self,
        record: &Record,
        failures: u32,
    ) -> Result<Option<u32>, ConsumerError<P::Error>> {
        let Record { partition, offset, message } = record;
        let origin = message.origin().unwrap_or_default();
        let limits = self.dispatcher.limits;
        let limits =
            Limits { max_attempts: self.retry.max_attempts.or(limits.max_attempts), ..limits };
        let error = match self.dispatcher.dispatch_within(message, limits).await {
            Ok(_) => {
                // This fails if the partition has moved. Its new owner then finds a duplicate.
                let stored = self.client.store_offset(&partition.topic, partition.number, *offset);
                log_failure("store the offset of", stored);
                return Ok(None);
            }
            Err(error) if error.is_temporary() => error,
            Err(source) => {
                return Err(ConsumerError::Stopped {
                    origin: origin.to_owned(),
                    source: source.into(),
                });
            }
        };
        let failures = failures.saturating_add(1);
        let error = with_causes(&error);
        tracing::warn!(origin, failures, error, "will retry a message");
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
    RequestedRetries,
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
