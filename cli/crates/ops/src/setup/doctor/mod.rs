//! Finding the faults in a set-up, most of which leave the connector RUNNING and silent.
//!
//! Nothing here writes to the database. Each check takes a connection that is in a transaction.

mod advice;
mod connector;
mod failover;
pub(crate) mod publication;
pub(crate) mod role;
pub(crate) mod scheduled;
pub(crate) mod server;
mod sink;
pub(crate) mod slot;
pub(crate) mod table;

use std::time::Duration;

use anyhow::{Result, ensure};
use outbox_contracts::{Declaration, Delivery};
use outbox_diagnostics::Diagnostic;
use outbox_tables::sql;
use sqlx::PgConnection;

pub use self::connector::Connector;
use super::debezium::{Settings, missing_content_type};
use super::delivery;
use crate::capture::{self, Capture, Purpose};
use crate::database;

const MIGRATE: &str = "run `outbox-contracts migrate`";

/// What to inspect, and how much is too much.
pub struct Inspection<'a> {
    pub declaration: &'a Declaration,
    pub debezium: &'a Settings,
    pub relay: &'a crate::relay::Settings,
    pub captures: &'a [Capture],
    pub connector: Option<&'a Connector>,
    /// The contracts, if the project has them.
    pub published: &'a [outbox_store::contract::Contract],
    pub max_lag_bytes: i64,
    pub max_transaction_age: Duration,
}

/// Every finding, errors first.
pub async fn inspect(
    connection: &mut PgConnection,
    what: &Inspection<'_>,
) -> Result<Vec<Diagnostic>> {
    let mut transaction = database::begin(connection).await?;
    let (tx, declaration) = (&mut *transaction, what.declaration);
    let delivery = delivery::resolve(tx, declaration, what.debezium).await?;
    let needs_decoding = delivery == Delivery::Debezium || what.connector.is_some();
    // The other checks read catalogues that an older server lacks.
    if needs_decoding && let Some(too_old) = server::too_old(tx).await? {
        return Ok(vec![too_old]);
    }
    let (shape, mut findings) = table::check(tx, declaration, delivery).await?;
    let is_table_usable = !findings.iter().any(Diagnostic::is_error);
    findings.extend(
        capture::findings(tx, what.captures, declaration, delivery, Purpose::Inspect).await?,
    );
    findings.extend(server::long_transactions(tx, what.max_transaction_age).await?);
    let database = database::name(tx).await?;
    let stream = what.debezium.stream(declaration, &database)?;
    match delivery {
        Delivery::Debezium => {
            findings.extend(connector::unusable_topics(&stream));
            findings.extend(slot::obstacles(tx, &stream).await?);
            findings.extend(server::wal_limits(tx, &stream).await?);
            findings.extend(role::check(tx, &stream.role).await?);
            findings.extend(publication::check(tx, &stream).await?);
            findings.extend(slot::health(tx, &stream, what.max_lag_bytes).await?);
            findings.extend(failover::check(tx, &stream).await?);
            findings.extend(missing_content_type(&declaration.columns, what.published));
            if is_table_usable {
                findings.extend(slot::unsent_rows(tx, &stream).await?);
            }
        }
        Delivery::Polling => findings.extend(slot::left_behind(tx, &stream).await?),
    }
    let role = (delivery == Delivery::Debezium).then_some(stream.role.as_str());
    findings.extend(scheduled::mover(tx, declaration, role, what.connector).await?);
    findings.extend(scheduled::old_versions(tx, declaration, what.published).await?);
    if let Some(connector) = what.connector {
        let published =
            sqlx::query_as(sql!("doctor.sql", "published_tables")).bind(&stream.publication);
        let published = published.fetch_all(tx).await?;
        findings.extend(connector::check(
            connector,
            &stream,
            &database,
            shape.as_ref(),
            &published,
        ));
    }
    transaction.commit().await?;
    if delivery == Delivery::Polling {
        findings.extend(sink::check(what.relay, &declaration.topics).await);
    }
    findings.sort_by_key(|finding| finding.severity);
    Ok(findings)
}

/// For the commands that must not go on past a fault.
pub(crate) fn refuse_errors(findings: &[Diagnostic]) -> Result<()> {
    let mut lines = Vec::new();
    for error in findings.iter().filter(|finding| finding.is_error()) {
        lines.push(error.message.clone());
        lines.extend(error.help.iter().map(|help| format!("  help: {help}")));
    }
    ensure!(lines.is_empty(), "{}", lines.join("\n"));
    Ok(())
}
