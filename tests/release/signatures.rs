//! The API of release 1, used with its exact types.
//!
//! Compiling is the test: a changed signature, field, variant, trait or auto trait stops it.
#![expect(dead_code, reason = "these functions are compiled and never called")]

use std::error::Error;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::io;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use outbox_contracts::effect::{self, Answer, Effect, EffectError, Effects, Remote, State};
use outbox_contracts::inbox::{
    self, ConsumerError, Dispatcher, Handler, HandlerError, Inbox, InboxError, KafkaConsumer,
    Outcome, ParkedMessage, Reason, Received,
};
use outbox_contracts::relay::{
    self, Drained, HttpSink, HttpSinkBuilder, KafkaSink, LineSink, Relay, RelayBuilder, RelayError,
    Sink, SinkError, SinkErrorKind, Snapshot, Stats,
};
use outbox_contracts::testing::Enqueued;
use outbox_contracts::{
    Batch, DecodeError, EncodeError, EncodedEvent, EnqueueError, Envelope, EventInfo, EventKind,
    InvalidName, OpenEnum, Outbox, OutboxEvent, Table,
};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::postgres::PgConnectOptions;
use sqlx::{PgConnection, PgPool, PgTransaction};
use uuid::Uuid;

type Cause = Box<dyn Error + Send + Sync>;

/// Each of the types has all of the traits.
macro_rules! implement {
    ([$($bounds:tt)+] for $($type:ty),+ $(,)?) => {
        const _: () = {
            const fn has<T: $($bounds)+>() {}
            $(has::<$type>();)+
        };
    };
}

/// The variant exists, with fields of these types.
macro_rules! variant {
    ($enum:ident::$variant:ident { $($field:ident: $type:ty),* }) => {
        const _: fn($enum) = |value| {
            if let $enum::$variant { $($field,)* .. } = value {
                $(let _: $type = $field;)*
            }
        };
    };
}

pub(crate) use {implement, variant};

/// The future can be spawned, and gives this type.
pub fn gives<T>(_: impl Future<Output = T> + Send) {}

implement!([Copy + Debug + Eq + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe] for
    EventInfo, EventKind, State, Outcome, Reason, Drained, SinkErrorKind);
implement!([Clone + Debug + Eq + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe] for
    Table, InvalidName, Answer, Effect, ParkedMessage, inbox::Message, relay::Message,
    Received<u8>, OpenEnum<u8>);
implement!([Clone + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe] for
    EncodedEvent, Envelope<'static>, Batch, Outbox, Enqueued, Effects, Inbox, Stats, Snapshot,
    SinkError);
implement!([Debug + Send + Sync + Unpin] for
    Dispatcher, KafkaConsumer, HandlerError, HttpSinkBuilder, Relay<LineSink>,
    RelayBuilder<LineSink>);
implement!([Error + Send + Sync + 'static] for
    EncodeError, DecodeError, EnqueueError, InvalidName, EffectError, InboxError, ConsumerError,
    RelayError, SinkError);
implement!([Sink + Debug] for HttpSink, KafkaSink, LineSink);
implement!([Default] for Batch, Outbox, Effects);
implement!([Display] for Table, Reason);
implement!([Hash] for Table);
implement!([FromIterator<EncodedEvent>] for Batch);
implement!([From<EncodeError>] for EnqueueError);
implement!([From<sqlx::Error> + From<String> + From<&'static str> + From<Cause>] for HandlerError);
implement!([Default + From<u8> + Ord + Hash + Serialize + DeserializeOwned + JsonSchema] for
    OpenEnum<u8>);

variant!(EncodeError::Serialize { event: &'static str, reason: String });
variant!(EncodeError::NotFinite { event: &'static str, path: String });
variant!(EncodeError::Unstorable { event: &'static str, field: String, reason: &'static str });
variant!(EncodeError::RepeatedField { event: &'static str, field: String });
variant!(EncodeError::Key { event: &'static str, field: &'static str });
variant!(EncodeError::Sequence { event: &'static str, field: &'static str });
variant!(DecodeError::NotAnEvent { reason: String });
variant!(DecodeError::WrongType { expected: &'static str, found: String });
variant!(DecodeError::WrongVersion { name: &'static str, expected: u32, found: u32 });
variant!(DecodeError::Fields { name: &'static str, version: u32, path: String, reason: String });
variant!(EnqueueError::TooLarge { event: &'static str, bytes: usize, limit: usize });
variant!(EnqueueError::BatchTooLarge { bytes: usize });
variant!(EnqueueError::Database { table: Table, source: sqlx::Error });
variant!(EffectError::Key { key: String });
variant!(EffectError::Request { key: String, source: serde_json::Error });
variant!(EffectError::NewerFormat { table: Table, found: i32 });
variant!(EffectError::Database { table: Table, source: sqlx::Error });
variant!(InboxError::Handler { event_id: Uuid, source: Cause });
variant!(InboxError::Unhandled { reason: Reason, detail: String });
variant!(InboxError::NotSetUp { table: Table, source: sqlx::Error });
variant!(InboxError::NewerFormat { table: Table, found: i32 });
variant!(InboxError::Database { table: Table, source: sqlx::Error });
variant!(ConsumerError::Setting { key: String, reason: String });
variant!(ConsumerError::Kafka { source: Cause });
variant!(ConsumerError::Stopped { origin: String, source: Box<InboxError> });
variant!(ConsumerError::Inbox { source: InboxError });
variant!(RelayError::Settings { reason: String });
variant!(RelayError::NotSetUp { reason: String });
variant!(RelayError::Database { source: sqlx::Error });
variant!(RelayError::Sink { source: SinkError });

fn events<E: OutboxEvent>(event: &E, encoded: &EncodedEvent, envelope: &Envelope<'_>) {
    let EventInfo { name, aggregate, version, key_field, kind, sequence_field, deprecated, .. } =
        E::INFO;
    let _: ([&'static str; 3], u32, EventKind) = ([name, aggregate, key_field], version, kind);
    let _: [Option<&'static str>; 2] = [sequence_field, deprecated];
    let _ = [EventKind::Delta, EventKind::Snapshot];
    let _: Result<EncodedEvent, EncodeError> = event.encode();
    let _: [Result<E, DecodeError>; 3] =
        [E::decode("{}"), E::decode(vec![0]), envelope.decode::<E>()];
    let _: (&EventInfo, usize) = (encoded.info(), encoded.delivered_bytes());
    let _: [&str; 3] = [encoded.key(), encoded.payload(), envelope.name()];
    let _: Result<Envelope<'_>, DecodeError> = Envelope::parse(b"{}");
    let _: (u32, bool) = (envelope.version(), envelope.is::<E>());
    let _: Option<u8> = envelope.field::<u8>("count");
}

/// `OpenEnum` is not `#[non_exhaustive]`, so users match it whole.
fn open_enum<T>(value: OpenEnum<T>) -> Result<T, String> {
    let _: Option<&T> = value.known();
    match value {
        OpenEnum::Known(known) => Ok(known),
        OpenEnum::Unknown(text) => Err(text),
    }
}

fn tables(table: &Table) {
    let _: Result<Table, InvalidName> = Table::new("public", String::new());
    let _: [&str; 2] = [table.schema(), table.name()];
    let _: [fn(&Table) -> String; 3] = [inbox::setup_sql, effect::setup_sql, relay::archive_sql];
}

/// The event need not be `Sync`, nor outlive the future.
fn enqueue<E: OutboxEvent>(event: E, outbox: &Outbox, tx: &mut PgTransaction<'_>) {
    let _: fn(Table) -> Outbox = Outbox::new;
    let _: fn(Outbox, usize) -> Outbox = Outbox::max_payload_bytes;
    let _: [fn(Outbox, bool) -> Outbox; 2] = [Outbox::lock_aggregates, Outbox::delete_after_insert];
    let mut batch: Batch = Batch::new();
    let _: Result<&mut Batch, EncodeError> = batch.push(&event);
    let _: (usize, bool) = (batch.len(), batch.is_empty());
    gives::<Result<Vec<Uuid>, EnqueueError>>(batch.enqueue(tx));
    gives::<Result<Vec<Uuid>, EnqueueError>>(outbox.enqueue_batch(tx, &batch));
    gives::<Result<Uuid, EnqueueError>>(event.enqueue(tx));
    let future = outbox.enqueue(tx, &event);
    drop(event);
    gives::<Result<Uuid, EnqueueError>>(future);
    let _: fn(EncodeError) -> EnqueueError = EnqueueError::Encode;
}

fn testing<E: OutboxEvent>(found: &Enqueued, pool: &PgPool, connection: &mut PgConnection) {
    gives::<sqlx::Result<Enqueued>>(Enqueued::read(pool));
    gives::<sqlx::Result<Enqueued>>(Enqueued::read(connection));
    let _: Vec<&str> = found.names();
    let _: Result<Vec<E>, DecodeError> = found.of::<E>();
}

fn effects<R>(effects: &Effects, remote: &R, pool: &PgPool, tx: &mut PgTransaction<'_>)
where
    R: Remote<Request = u8> + Sync,
{
    let _: fn(Table) -> Effects = Effects::new;
    let _: fn(&Effects) -> &Table = Effects::table;
    let _: fn(Effects, Duration) -> Effects = Effects::patience;
    gives::<Result<String, EffectError>>(effects.request::<R>(tx, Uuid::nil(), &1));
    gives::<Result<Option<Effect>, EffectError>>(effects.advance::<R>(pool, remote));
    gives::<Result<Option<Effect>, EffectError>>(effects.find(pool, R::NAME));
    gives::<Answer>(remote.perform("key", &1));
    gives::<Answer>(remote.look_up("key", &1));
    let _: [fn(String) -> Answer; 4] =
        [Answer::Done, Answer::Refused, Answer::NotDone, Answer::Unknown];
    let _ = [State::Pending, State::Unknown, State::Done, State::Refused];
    let _: fn(Effect) -> (String, State, String) = |it| (it.key, it.state, it.detail);
}

fn inbox_messages(message: &inbox::Message, parked: ParkedMessage, received: Received<u8>) {
    let new = inbox::Message::new(Uuid::nil(), "{}");
    let _: inbox::Message = new.with_topic("topic").with_key("key").with_origin("origin");
    let _: inbox::Message = inbox::Message::new(None, vec![0]).with_key(vec![0]);
    let _: (Option<Uuid>, &[u8], Option<&[u8]>) = (message.id(), message.payload(), message.key());
    let _: [Option<&str>; 2] = [message.topic(), message.origin()];
    let ParkedMessage { id, reason, detail, parked_at, message, .. } = parked;
    let _: (i64, Reason, String, SystemTime) = (id, reason, detail, parked_at);
    let _: inbox::Message = message;
    let _: fn(Uuid, u8) -> Received<u8> = Received::new;
    let _: (Uuid, u8, u8) = (received.event_id(), *received, received.into_event());
    let _: HandlerError = HandlerError::reject("why");
    let _ = [Outcome::Applied, Outcome::Duplicate, Outcome::Stale, Outcome::Ignored];
    let _ = [Reason::MissingId, Reason::Undecodable, Reason::UnknownType].map(Outcome::Parked);
    let _ = [Reason::NewerVersion, Reason::OlderVersion, Reason::Waiting, Reason::OutOfSequence];
    let _ = [Reason::Rejected, Reason::Failed, Reason::Other];
}

/// A user's wrapper, with the bounds that release 1 asks for.
fn register<E, H>(dispatcher: Dispatcher, handler: H) -> Dispatcher
where
    E: OutboxEvent + Send + 'static,
    H: AsyncFnOnce(&mut PgTransaction<'static>, Received<E>) -> Result<(), HandlerError>,
    H: for<'a> Handler<'a, E> + Clone + Send + Sync + 'static,
{
    dispatcher.on::<E, H>(handler)
}

fn dispatching<E: OutboxEvent>(
    it: &Dispatcher,
    message: &inbox::Message,
    tx: &mut PgTransaction<'_>,
) {
    let inbox: Inbox = Inbox::in_table(Table::new("public", "inbox").unwrap(), String::new());
    gives::<Result<bool, InboxError>>(inbox.claim(tx, Uuid::nil()));
    let _: Inbox = Inbox::new("billing");
    let _: fn(PgPool, Inbox) -> Dispatcher = Dispatcher::new;
    let _: fn(Dispatcher) -> Dispatcher = Dispatcher::ignore::<E>;
    let _: [fn(Dispatcher, bool) -> Dispatcher; 3] =
        [Dispatcher::ignore_other_types, Dispatcher::stop_on_unhandled, Dispatcher::join_midstream];
    gives::<Result<Outcome, InboxError>>(it.dispatch(message));
    gives::<Result<Outcome, InboxError>>(it.dispatch_or_park(message));
    gives::<Result<Vec<ParkedMessage>, InboxError>>(it.parked(0_i64, 1_u32));
    gives::<Result<Option<Outcome>, InboxError>>(it.retry(0_i64));
    gives::<Result<Option<Outcome>, InboxError>>(it.force(0_i64));
    gives::<Result<u64, InboxError>>(it.retry_all());
    gives::<Result<bool, InboxError>>(it.discard(0_i64));
}

fn consuming(owned: Dispatcher, shared: Arc<Dispatcher>) {
    let _: KafkaConsumer = KafkaConsumer::new(owned, "brokers").topics([String::new()]);
    let consumer =
        KafkaConsumer::new(shared, "brokers").set("key", String::new()).topics(["topic"]);
    let _: [fn(KafkaConsumer, Duration) -> KafkaConsumer; 2] =
        [KafkaConsumer::min_backoff, KafkaConsumer::max_backoff];
    let _: fn(KafkaConsumer, u32) -> KafkaConsumer = KafkaConsumer::max_attempts;
    gives::<Result<(), ConsumerError>>(consumer.run(async { 1 }));
}

fn relaying<S: Sink>(builder: RelayBuilder<S>, [one, other]: [Relay<S>; 2], snapshot: Snapshot) {
    let _: fn(PgConnectOptions, S) -> RelayBuilder<S> = Relay::builder;
    let _: fn(RelayBuilder<S>, Table) -> RelayBuilder<S> = RelayBuilder::table;
    let builder = builder.name("east").batch_size(1_u32).max_attempts(1_u32);
    let time = Duration::ZERO;
    let builder = builder.lease(time).poll_interval(time).min_backoff(time).max_backoff(time);
    let _: Result<Relay<S>, RelayError> = builder.send_timeout(time).shutdown_grace(time).build();
    let stats: Stats = one.stats();
    let _: Snapshot = stats.snapshot();
    gives::<Result<(), RelayError>>(one.run(async { 1 }));
    gives::<Result<Drained, RelayError>>(other.drain(time, async { 1 }));
    let _ = [Drained::Everything, Drained::AllButQuarantined, Drained::Partly];
    let Snapshot { delivered, failed, quarantined, outages, reconnects, leases_lost, .. } =
        snapshot;
    let _: [u64; 6] = [delivered, failed, quarantined, outages, reconnects, leases_lost];
    let _: (usize, bool, bool) = (snapshot.shards, snapshot.database_up, snapshot.sink_up);
}

fn sinks(sink: &impl Sink, error: SinkError) {
    let message = relay::Message::new(Uuid::nil(), "aggregate", "key", "type", "{}");
    let _: (Uuid, usize) = (message.id(), sink.concurrency());
    let _: [&str; 3] = [message.topic(), message.aggregate(), message.key()];
    let _: [&str; 2] = [message.event_type(), message.payload()];
    gives::<Result<(), SinkError>>(sink.send(&message));
    gives::<Result<usize, SinkError>>(sink.send_prefix(&[message]));
    let _ = [SinkError::rejected(1), SinkError::unavailable(1), SinkError::unclear(1)];
    let _: SinkError = SinkError::fatal("cause").with_retry_after(Duration::ZERO);
    let _: (SinkErrorKind, Option<Duration>) = (error.kind(), error.retry_after());
    let _ = [SinkErrorKind::Rejected, SinkErrorKind::Unavailable];
    let _ = [SinkErrorKind::Unclear, SinkErrorKind::Fatal];
    let _: [io::Result<LineSink>; 2] = [LineSink::stdout(), LineSink::new(Vec::new())];
    let _: Result<KafkaSink, RelayError> = KafkaSink::new::<&str, String>("brokers", []);
    let http: HttpSinkBuilder = HttpSink::builder("url").timeout(Duration::ZERO);
    let http = http.concurrency(1_usize).secret("secret").header("name", String::new());
    let _: Result<HttpSink, RelayError> = http.build();
}
