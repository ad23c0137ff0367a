//! The API that releases 2 and 3 added, pinned as in `signatures.rs`.
#![expect(dead_code, reason = "these functions are compiled and never called")]

use std::collections::HashMap;
use std::error::Error;
use std::fmt::Debug;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use diesel_async::AsyncPgConnection;
use outbox_contracts::clients::{DieselConnection, OutboxConnection, OutboxTransaction};
use outbox_contracts::inbox::{
    self, Connections, Consumer, DieselConnections, Dispatcher, HandlerError, Inbox, InboxError,
    ManifestError, Pool, Reason, Received, WebhookError, WebhookVerifier,
};
use outbox_contracts::relay::{
    self, BrokerSettings, BrokerSink, DispatcherSink, Embedded, KafkaSink, Monitor, RelayBuilder,
    RelayError, Sink, SinkError, Snapshot,
};
use outbox_contracts::testing::Enqueued;
use outbox_contracts::{
    AnyEvent, Batch, Column, Columns, Declaration, DecodeError, Delivery, EncodeError,
    EncodedEvent, EnqueueError, Envelope, EnvelopeFormat, EventEnum, EventInfo, Headers, Insert,
    InvalidColumns, InvalidTopic, OpenUnion, Outbox, OutboxEvent, Parameter, Part, PayloadType,
    Statement, Table, Topics, Upcaster,
};
use serde_json::Value;
use sqlx::{PgConnection, PgPool, PgTransaction};
use uuid::Uuid;

use crate::signatures::{gives, implement, variant};

implement!([Clone + Debug + Default + Send + Sync] for
    Headers, Upcaster, Declaration, Columns, Topics);
implement!([Copy + Debug + Eq + Send + Sync] for EnvelopeFormat, Part, Delivery);
implement!([Clone + Send + Sync] for WebhookVerifier, Monitor);
implement!([Error + Send + Sync + 'static] for
    WebhookError, ManifestError, InvalidColumns, InvalidTopic);
implement!([Sink] for DispatcherSink, BrokerSink);
implement!([FromStr] for Declaration);
implement!([From<Declaration>] for Outbox);
implement!([Pool] for PgPool, sqlx08::PgPool, sea_orm::DatabaseConnection,
    sea_orm1::DatabaseConnection, Connections<tokio_postgres::Client>,
    Connections<AsyncPgConnection>, DieselConnections<diesel::PgConnection>);
implement!([for<'a> From<&'a async_nats::jetstream::Message>
    + for<'a> From<&'a lapin::message::Delivery>
    + for<'a> From<&'a redis::streams::StreamId>
    + for<'a> From<&'a aws_sdk_sqs::types::Message>] for inbox::Message);

variant!(EncodeError::Passed { event: &'static str, reason: String });
variant!(EncodeError::Versions { reason: String });
variant!(DecodeError::Conversion { name: String, version: u32, reason: String });
variant!(EnqueueError::Header { event: &'static str, name: String, reason: &'static str });
variant!(EnqueueError::RepeatedId { id: Uuid });
variant!(EnqueueError::ReservedId { event: &'static str, id: Uuid });
variant!(EnqueueError::Unschedulable { event: &'static str, reason: &'static str });
variant!(EnqueueError::WrongOutbox { event: &'static str, reason: String });
variant!(EnqueueError::NoTransaction {});
variant!(EnqueueError::Connection { source: sqlx::Error });
variant!(InboxError::NotMigrated { table: Table, found: i32 });
variant!(InboxError::Unavailable { table: Table });
variant!(InboxError::Full { table: Table });

/// Users keep their envelopes in constants.
const ENVELOPES: [EnvelopeFormat; 6] = [
    EnvelopeFormat::FLAT.type_key("kind").version_key("revision"),
    EnvelopeFormat::NESTED.without_version().data_key("payload"),
    EnvelopeFormat::BARE.type_header("kind"),
    EnvelopeFormat::EXTERNAL,
    EnvelopeFormat::CLOUD_EVENTS.source("/shop"),
    EnvelopeFormat::new(&[
        ("type", Part::Type),
        ("version", Part::Version),
        ("id", Part::Id),
        ("key", Part::Key),
        ("aggregate", Part::Aggregate),
        ("time", Part::Time),
        ("seconds", Part::UnixSeconds),
        ("millis", Part::UnixMillis),
        ("source", Part::Text("shop")),
        ("body", Part::Object(&[("...", Part::Data), ("metadata", Part::Metadata)])),
    ]),
];

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order", version = 1, envelope = "nested")]
enum OrderEvent {
    #[outbox(key_path = "order.id", sequence_path = "order.revision")]
    Placed { order: Value },
    #[outbox(key_method = "place", envelope = "cloudevents")]
    Counted {},
    #[outbox(key_passed, envelope = "bare")]
    Registered {},
    #[outbox(key_passed, envelope = "external")]
    Renamed {},
}

impl OrderEvent {
    fn place(&self) -> u32 {
        7
    }
}

/// What `outbox-contracts types` writes, and users commit.
#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Generated {
    id: String,
}

outbox_contracts::published_event! {
    Generated,
    name: "Generated",
    version: 1,
    aggregate: "order",
    topic: "outbox.event.order",
    shares_topic: false,
    key: "id",
    kind: Delta,
    sequence: None,
    deprecated: None,
    envelope: EnvelopeFormat::FLAT,
}

fn events<E: EventEnum>(event: &E, encoded: EncodedEvent, envelope: &Envelope<'_>) {
    let _: [Result<EncodedEvent, EncodeError>; 2] = [event.encode(), event.to_encoded()];
    let _: [Result<E, DecodeError>; 2] = [E::decode("{}"), envelope.decode::<E>()];
    let _: Result<Envelope<'_>, DecodeError> = Envelope::identify(b"{}", Some("Paid"), E::EVENTS);
    let info: &EventInfo = &E::EVENTS[0];
    let _: (EnvelopeFormat, Option<&'static str>) = (info.envelope, info.published_topic());
    let _: (Option<String>, Option<i64>) = (envelope.key(info), envelope.sequence(info));
    let _: (Option<u8>, &str) = (envelope.metadata::<u8>("key"), encoded.event_type());
    let encoded = encoded.with_id(Uuid::nil()).with_header("name", String::new());
    let encoded: EncodedEvent = encoded.not_before(SystemTime::now());
    let _: [Result<EncodedEvent, EncodeError>; 2] =
        [encoded.clone().with_key(17), encoded.with_metadata("key", &1)];
}

fn upcasting<Old: AnyEvent, New: AnyEvent + From<Old>>(it: Dispatcher, envelope: &Envelope<'_>) {
    let upcaster: Upcaster = Upcaster::new().upcast::<Old, New>();
    let _: [Result<New, DecodeError>; 2] =
        [upcaster.decode("{}"), upcaster.decode_envelope(envelope)];
    let _: Dispatcher = it.upcast::<Old, New>();
}

/// `OpenUnion` is not `#[non_exhaustive]`, so users match it whole.
fn open_union<T>(value: &OpenUnion<T>) -> Result<&T, (&str, &Value)> {
    let _: Option<&T> = value.known();
    match value {
        OpenUnion::Known(known) => Ok(known),
        OpenUnion::Unknown(variant) => Err((variant.name(), variant.json())),
    }
}

fn headers(mut headers: Headers) {
    let _: Headers = Headers::new().with("name", String::new());
    let _: Headers = Headers::from_wire([("name", Some(&b"value"[..]))]);
    headers.insert("name", String::new());
    let _: (Option<String>, Option<&str>) = (headers.remove("name"), headers.get("name"));
    let _: (Vec<(&str, &str)>, bool) = (headers.iter().collect(), headers.is_empty());
    let _: HashMap<String, String> = headers.to_carrier();
}

fn declaring() -> Result<(), Box<dyn Error>> {
    let Declaration { outbox, inbox, effects, columns, topics, delivery, .. } =
        outbox_contracts::declaration!();
    let _: ([Table; 3], Columns, Topics) = ([outbox, inbox, effects], columns, topics);
    let _: [Option<Delivery>; 3] = [delivery, Some(Delivery::Polling), Some(Delivery::Debezium)];
    let topics =
        Topics::new("{aggregate}")?.with_override("order", "orders")?.with_prefix("eu.")?;
    let _: String = topics.of("order", "OrderPlaced");
    let columns = Columns::builder().rename(Column::Id, "event_id").without_created_at();
    let columns =
        columns.payload_type(PayloadType::Json).header("a").header_in("b", "c").build()?;
    let outbox = Outbox::default().columns(columns).cloud_events_headers("/shop");
    let _: Outbox = outbox.trace_context(|_: &mut HashMap<String, String>| {});
    let _: [fn(&Table, &Columns) -> String; 2] =
        [outbox_contracts::setup_sql, relay::setup_sql_for];
    Ok(())
}

fn enqueue<E: OutboxEvent + Sync>(event: &E, encoded: &EncodedEvent, tx: &mut PgTransaction<'_>) {
    let (outbox, mut batch, id) = (Outbox::default(), Batch::new(), Uuid::nil());
    let _: Result<&mut Batch, EncodeError> = batch.push_versions(&[event, encoded]);
    gives::<Result<Uuid, EnqueueError>>(encoded.enqueue(tx));
    gives::<Result<Uuid, EnqueueError>>(OrderEvent::Counted {}.enqueue(tx));
    gives::<Result<bool, EnqueueError>>(E::cancel(tx, id));
    gives::<Result<bool, EnqueueError>>(OrderEvent::cancel(tx, id));
    gives::<Result<bool, EnqueueError>>(outbox.cancel(tx, E::EVENTS, id));
    gives::<Result<Uuid, EnqueueError>>(tx.enqueue(&outbox, event));
    gives::<Result<Vec<Uuid>, EnqueueError>>(tx.enqueue_batch(&outbox, &batch));
    gives::<sqlx::Result<bool>>(tx.claim(&Inbox::new("billing"), id));
    gives::<sqlx::Result<Enqueued>>(Enqueued::read_outbox(&mut **tx, &outbox));
    gives::<sqlx::Result<Enqueued>>(Enqueued::read_scheduled(&mut **tx, &outbox));
}

fn without_an_adapter<E: OutboxEvent>(event: &E, outbox: &Outbox, insert: &Insert<'_>) {
    let _: [Result<Insert<'_>, EnqueueError>; 2] =
        [outbox.prepare(event), outbox.prepare_batch(&Batch::new())];
    let _: Result<Statement<'_>, EnqueueError> = outbox.prepare_cancel(E::EVENTS, Uuid::nil());
    let _: Statement<'_> = Inbox::new("billing").claim_statement(Uuid::nil());
    let (_, statements): (&[Uuid], &[Statement<'_>]) = (insert.ids(), insert.statements());
    let (_, parameters): (&str, &[Parameter<'_>]) =
        (statements[0].sql(), statements[0].parameters());
    let _: Option<std::borrow::Cow<'_, str>> = parameters[0].to_text();
    // `Parameter` is not `#[non_exhaustive]`, so adapters match it whole.
    let (Parameter::Text(_)
    | Parameter::TextArray(_)
    | Parameter::Uuid(_)
    | Parameter::UuidArray(_)) = parameters[0];
}

async fn on_each_client(
    event: &impl OutboxEvent,
    (sqlx, mut sqlx08): (&mut PgConnection, sqlx08::PgTransaction<'_>),
    (diesel, diesel_async): (&mut diesel::PgConnection, &mut AsyncPgConnection),
    (mut tokio, mut deadpool): (
        tokio_postgres::Transaction<'_>,
        deadpool_postgres::Transaction<'_>,
    ),
    (mut sea_orm1, mut sea_orm2): (sea_orm1::DatabaseTransaction, sea_orm::DatabaseTransaction),
) -> Result<[Uuid; 8], Box<dyn Error>> {
    Ok([
        event.enqueue(&mut sqlx.in_transaction().await?).await?,
        event.enqueue(&mut sqlx08).await?,
        event.enqueue(&mut diesel.in_transaction()?)?,
        event.enqueue(&mut diesel_async.in_transaction().await?).await?,
        event.enqueue(&mut tokio).await?,
        event.enqueue(&mut deadpool).await?,
        event.enqueue(&mut sea_orm1).await?,
        event.enqueue(&mut sea_orm2).await?,
    ])
}

fn pools(
    tokio: deadpool_postgres::Pool,
    diesel_async: diesel_async::pooled_connection::deadpool::Pool<AsyncPgConnection>,
    diesel: diesel::r2d2::Pool<diesel::r2d2::ConnectionManager<diesel::PgConnection>>,
) {
    let _ = Connections::tokio_postgres(tokio, |pool| async move { pool.get().await });
    let _ = Connections::diesel_async(diesel_async, |pool| async move { pool.get().await });
    let _ = DieselConnections::new(move || diesel.get());
}

fn dispatching(it: Dispatcher, consumer: &Consumer, message: inbox::Message, error: &HandlerError) {
    let it = it.declaration(&Declaration::default()).topics(Topics::default());
    let it: Dispatcher = it.max_attempts(1_u32).max_parked(1_u64);
    let _: Vec<EventInfo> = it.deprecated_events();
    let _: [Result<(), ManifestError>; 2] =
        [it.check_manifest("billing.toml"), it.write_manifest("billing.toml", "Finance")];
    gives::<Result<usize, InboxError>>(it.retry_requested());
    gives::<Result<Consumer, InboxError>>(Consumer::start(it));
    let headers: Headers = message.headers().clone();
    gives::<Result<(), InboxError>>(consumer.settle(message.with_headers(&headers)));
    let received = Received::new(Uuid::nil(), 1).with_headers(headers);
    let received = received.with_metadata("key", &Value::Null);
    let _: (&Headers, Option<u8>) = (received.headers(), received.metadata::<u8>("key"));
    let _: (bool, &(dyn Error + Send + Sync + 'static)) = (error.is_rejection(), error.cause());
    let _ = Reason::AwaitingCopy;
}

fn webhooks(headers: &axum::http::HeaderMap) -> Result<inbox::Message, WebhookError> {
    let _: fn(&WebhookError) -> u16 = WebhookError::status;
    let verifier = WebhookVerifier::new("secret")?.or("next")?.tolerance(Duration::ZERO);
    verifier.header("tenant").verify(headers, b"{}")
}

fn relaying<S: Sink>(builder: RelayBuilder<S>, sink: S, embedded: Embedded) {
    let builder = builder.declaration(&Declaration::default()).columns(Columns::default());
    let _: RelayBuilder<S> = builder.topics(Topics::default()).change_sink(true);
    let _: [Result<Embedded, RelayError>; 2] =
        [Embedded::start("toml", "url"), Embedded::start_with("toml", "url", sink)];
    let monitor: Monitor = embedded.monitor();
    let _: [Result<(), String>; 2] = [monitor.health(), monitor.liveness()];
    let _: (String, Snapshot) = (monitor.metrics(), monitor.snapshot());
    gives::<Result<(), RelayError>>(embedded.stop());
}

fn sinks(message: relay::Message, [one, other]: [Dispatcher; 2], settings: &BrokerSettings) {
    let message = message.with_header("name", Some(String::new()));
    let _: Vec<(&str, Option<&str>)> = message.headers().collect();
    let _: (String, Option<SystemTime>) = (message.delivery_id(), message.created_at());
    let _: SinkError = SinkError::busy("cause");
    let _: DispatcherSink = DispatcherSink::new(one).and(other);
    let _: fn(KafkaSink, bool) -> KafkaSink = KafkaSink::with_tombstones;
    let brokers = [BrokerSink::nats, BrokerSink::rabbitmq, BrokerSink::redis, BrokerSink::sqs];
    let _: Result<BrokerSink, RelayError> = brokers[0](settings);
}
