//! The consumer loop on librdkafka.

mod errors;
mod record;
mod session;

use std::collections::BTreeSet;
use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::consumer::Consumer;

pub use self::errors::ConsumerError;
use self::errors::ErrorWatcher;
use self::session::{Client, RetryPolicy, Session};
use super::{Dispatcher, InboxError, Pool};
use crate::backoff::Backoff;

/// librdkafka commits only the offsets that the loop stores: on a timer, before it gives up a
/// partition, and on closing.
const OFFSET_SETTINGS: [(&str, &str); 2] =
    [("enable.auto.offset.store", "false"), ("enable.auto.commit", "true")];

/// Feeds a [`Dispatcher`] from Kafka. An offset is committed only after the database has
/// committed its message's outcome.
///
/// ```no_run
/// # use outbox_contracts::inbox::{ConsumerError, Dispatcher, KafkaConsumer};
/// # async fn run(dispatcher: Dispatcher, shutdown: impl Future) -> Result<(), ConsumerError> {
/// KafkaConsumer::new(dispatcher, "localhost:9092").set("client.id", "billing-1").run(shutdown).await
/// # }
/// ```
///
/// It handles one message at a time; run several for more throughput. A message that fails holds
/// up its own partition until it is applied or parked, and the others carry on. It also applies the
/// parked messages whose turn has come, and those that an operator asks to retry.
pub struct KafkaConsumer<P: Pool = sqlx::PgPool> {
    dispatcher: Arc<Dispatcher<P>>,
    config: ClientConfig,
    topics: BTreeSet<String>,
    retry: RetryPolicy,
}

impl<P: Pool> KafkaConsumer<P> {
    /// Reads the topics of the dispatcher's handlers from `brokers` (`host:port`, separated by
    /// commas). The group is the inbox's consumer id, and a new group starts at the earliest offset.
    #[must_use]
    pub fn new(dispatcher: impl Into<Arc<Dispatcher<P>>>, brokers: &str) -> Self {
        let dispatcher = dispatcher.into();
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", brokers)
            .set("group.id", dispatcher.inbox.consumer_id())
            .set("auto.offset.reset", "earliest")
            .set("auto.commit.interval.ms", "1000")
            // A topic appears with its first event, and by default would go unseen for 5 minutes.
            .set("topic.metadata.refresh.interval.ms", "10000");
        for (key, value) in OFFSET_SETTINGS {
            config.set(key, value);
        }
        Self {
            topics: dispatcher.routes.topics_to_read(),
            dispatcher,
            config,
            retry: RetryPolicy {
                backoff: Backoff { min: Duration::from_millis(100), max: Duration::from_secs(30) },
                max_attempts: None,
            },
        }
    }

    /// Sets a librdkafka property, such as `security.protocol`. `enable.auto.commit` and
    /// `enable.auto.offset.store` cannot be changed.
    #[must_use]
    pub fn set(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.config.set(key, value);
        self
    }

    /// Reads these topics instead of those of the handlers.
    #[must_use]
    pub fn topics(mut self, topics: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.topics = topics.into_iter().map(Into::into).collect();
        self
    }

    /// The first wait before a retry. It doubles with each failure. The default is 100 ms.
    #[must_use]
    pub fn min_backoff(mut self, delay: Duration) -> Self {
        self.retry.backoff.min = delay;
        self
    }

    /// The longest wait before a retry. The default is 30 seconds.
    #[must_use]
    pub fn max_backoff(mut self, delay: Duration) -> Self {
        self.retry.backoff.max = delay;
        self
    }

    /// Parks a message once its handler has failed `attempts` times. It overrides
    /// [`Dispatcher::max_attempts`] for the messages that this loop reads.
    #[must_use]
    pub fn max_attempts(mut self, attempts: u32) -> Self {
        self.retry.max_attempts = Some(attempts.max(1));
        self
    }

    /// Consumes until `shutdown` completes. It then finishes the message in hand, commits its
    /// offsets and leaves the group. On an inbox of an older format, it first waits for
    /// `outbox-contracts migrate`.
    ///
    /// # Errors
    ///
    /// Fails if it cannot start, at records that librdkafka cannot decode, or at a message that
    /// the dispatcher stops on. Once it is running, outages of Kafka and PostgreSQL are logged
    /// through `tracing` and waited out.
    pub async fn run(self, shutdown: impl Future) -> Result<(), ConsumerError<P::Error>> {
        self.check_settings()?;
        let mut shutdown = pin!(shutdown);
        let mut checked = self.dispatcher.check_format().await;
        // It joins its group only afterwards, so it takes no partition from an instance that works.
        if let Err(InboxError::NotMigrated { .. }) = checked {
            checked = tokio::select! {
                migrated = self.dispatcher.wait_for_migration() => migrated,
                _ = &mut shutdown => return Ok(()),
            };
        }
        checked.map_err(|source| ConsumerError::Inbox { source })?;
        let client = self.config.create_with_context(ErrorWatcher::default());
        let client: Client = client.map_err(ConsumerError::from_client)?;
        let topics: Vec<&str> = self.topics.iter().map(String::as_str).collect();
        client.subscribe(&topics).map_err(ConsumerError::from_client)?;

        let consumed = Session::new(&client, &self.dispatcher, self.retry).run(shutdown).await;
        // Closing blocks while it commits and leaves the group.
        let closed = tokio::task::spawn_blocking(move || drop(client)).await;
        consumed.and(closed.map_err(|error| ConsumerError::Kafka { source: error.into() }))
    }

    fn check_settings(&self) -> Result<(), ConsumerError<P::Error>> {
        if let Some(reason) = crate::kafka_login::fault(&self.config) {
            let (key, reason) = ("sasl.mechanism".to_owned(), reason.to_owned());
            return Err(ConsumerError::Setting { key, reason });
        }
        if self.topics.is_empty() {
            let source = "there is no topic to read; add a handler".into();
            return Err(ConsumerError::Kafka { source });
        }
        match OFFSET_SETTINGS.iter().find(|(key, value)| self.config.get(key) != Some(value)) {
            Some((key, value)) => Err(ConsumerError::Setting {
                key: (*key).to_owned(),
                reason: format!("it must stay {value}, so that offsets follow the database"),
            }),
            None => Ok(()),
        }
    }
}

/// Leaves out the client's settings, which can hold passwords.
impl<P: Pool> fmt::Debug for KafkaConsumer<P> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("KafkaConsumer")
            .field("dispatcher", &self.dispatcher)
            .field("topics", &self.topics)
            .field("retry", &self.retry)
            .finish_non_exhaustive()
    }
}
