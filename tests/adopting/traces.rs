//! With the real OpenTelemetry SDK, a handler's span belongs to the trace that enqueued.

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{InMemorySpanExporter, SdkTracerProvider};
use outbox_contracts::inbox::{Dispatcher, HandlerError, Inbox, KafkaConsumer, Received};
use outbox_contracts::{Outbox, OutboxEvent};
use outbox_contracts_tests::{Database, Kafka, eventually};
use tracing::Instrument;
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::layer::SubscriberExt;

use crate::page::{assert_quoted, blocks};

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, OutboxEvent)]
#[outbox(aggregate = "traced", version = 1)]
struct OrderPlaced {
    #[outbox(key)]
    id: u8,
}

fn traced_outbox() -> Outbox {
    Outbox::default().trace_context(|carrier| {
        TraceContextPropagator::new().inject_context(&tracing::Span::current().context(), carrier)
    })
}

async fn invoice(
    tx: &mut sqlx::PgTransaction<'_>,
    order: Received<OrderPlaced>,
) -> Result<(), HandlerError> {
    let span = tracing::info_span!("invoice");
    span.set_parent(TraceContextPropagator::new().extract(&order.headers().to_carrier())).ok();
    sqlx::query("SELECT 1").execute(&mut **tx).instrument(span).await?;
    Ok(())
}

#[tokio::test]
async fn a_trace_goes_from_the_request_through_kafka_to_the_handler() {
    for block in blocks("enqueue.md", "Tracing", "rust") {
        assert_quoted(&block, include_str!("traces.rs"));
    }
    let exporter = InMemorySpanExporter::default();
    let provider = SdkTracerProvider::builder().with_simple_exporter(exporter.clone()).build();
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("shop"));
    let _subscriber = tracing::subscriber::set_default(tracing_subscriber::registry().with(layer));
    let (db, kafka) = (Database::new().await, Kafka::shared().await);
    db.configure(&blocks("enqueue.md", "Tracing", "toml")[0]);
    db.run(&["migrate", "--delivery", "polling", "--inbox"]).await.exits(0);

    for id in 0..2 {
        let mut tx = db.pool().begin().await.unwrap();
        let request = async { traced_outbox().enqueue(&mut tx, &OrderPlaced { id }).await };
        request.instrument(tracing::info_span!("request")).await.unwrap();
        tx.commit().await.unwrap();
    }
    db.run(&["relay", "--sink=kafka", "--once", "--brokers", &kafka.bootstrap()]).await.exits(0);
    let dispatcher = Dispatcher::new(db.pool().clone(), Inbox::new("traced")).on(invoice);
    let handled = async || db.value::<i64>("SELECT count(*) FROM inbox").await == 2;
    let consumer = KafkaConsumer::new(dispatcher, &kafka.bootstrap());
    consumer.run(eventually("both are handled", handled)).await.unwrap();

    let spans = exporter.get_finished_spans().unwrap();
    let named = |name: &'static str| spans.iter().filter(move |span| span.name == name);
    let ids = |trace, span| format!("{trace} {span}");
    let mut requests: Vec<_> = named("request")
        .map(|it| ids(it.span_context.trace_id(), it.span_context.span_id()))
        .collect();
    let mut parents: Vec<_> =
        named("invoice").map(|it| ids(it.span_context.trace_id(), it.parent_span_id)).collect();
    requests.sort();
    parents.sort();
    assert_eq!((parents.len(), parents), (2, requests));
}
