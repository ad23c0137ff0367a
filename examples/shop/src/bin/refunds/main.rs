//! Gives money back through a payment provider, once for each `PaymentRefunded`.
//!
//! ```text
//! refunds receive EVENT_ID PAYLOAD   handles one delivery, as a Kafka loop or a webhook would
//! refunds work PROVIDER_URL          makes the refunds that are due, until it is stopped
//! ```
//!
//! `DATABASE_URL` names a database with an inbox. `TIMEOUT_SECONDS` bounds a call to the provider.

mod provider;

use std::env;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use outbox_contracts::effect::{self, Effects};
use outbox_contracts::inbox::{Dispatcher, HandlerError, Inbox, Message, Received};
use shop::events::{PaymentCaptured, PaymentRefunded};
use sqlx::{AssertSqlSafe, PgPool, PgTransaction};
use uuid::Uuid;

use crate::provider::{Provider, Refund};

const IDLE_PAUSE: Duration = Duration::from_millis(250);

#[tokio::main]
async fn main() -> Result<()> {
    let pool = PgPool::connect(&env::var("DATABASE_URL").context("set DATABASE_URL")?).await?;
    // A real service would have this among its migrations.
    let setup = effect::setup_sql(Effects::default().table());
    sqlx::raw_sql(AssertSqlSafe(setup)).execute(&pool).await?;

    let args: Vec<String> = env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["receive", id, payload] => receive(pool, id.parse()?, payload).await,
        ["work", provider_url] => work(&pool, provider_url).await,
        _ => bail!("usage: refunds receive EVENT_ID PAYLOAD, or refunds work PROVIDER_URL"),
    }
}

async fn receive(pool: PgPool, id: Uuid, payload: &str) -> Result<()> {
    let dispatcher =
        Dispatcher::new(pool, Inbox::new("refunds")).on(request_refund).ignore::<PaymentCaptured>();
    println!("{:?}", dispatcher.dispatch(&Message::new(id, payload)).await?);
    Ok(())
}

/// Calls nobody: the wish for a refund is committed with the inbox row, or not at all.
async fn request_refund(
    tx: &mut PgTransaction<'_>,
    event: Received<PaymentRefunded>,
) -> Result<(), HandlerError> {
    let refund = Refund { payment_id: event.payment_id, amount: event.amount.clone() };
    Effects::default().request::<Provider>(tx, event.event_id(), &refund).await?;
    Ok(())
}

/// Safe to kill at any moment, and to run more than once.
async fn work(pool: &PgPool, provider_url: &str) -> Result<()> {
    let seconds = env::var("TIMEOUT_SECONDS").map_or(Ok(10), |seconds| seconds.parse::<u32>())?;
    let timeout = Duration::from_secs(seconds.into());
    #[allow(deprecated, reason = "the other provider needs more of a C toolchain")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let provider = Provider::new(provider_url.to_owned(), timeout)?;
    let effects = Effects::default().patience(timeout * 2);
    loop {
        match effects.advance(pool, &provider).await {
            Ok(Some(effect)) => {
                println!("{} {:?}: {}", effect.key, effect.state, effect.detail);
                continue;
            }
            Ok(None) => {}
            Err(error) => eprintln!("{:#}", anyhow::Error::new(error)),
        }
        tokio::time::sleep(IDLE_PAUSE).await;
    }
}
