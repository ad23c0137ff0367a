//! The tables: whether they are ready, and their vacuuming.

use anyhow::Result;
use outbox_contracts::{Declaration, Delivery, Table};
use outbox_diagnostics::{Diagnostic, Rule};
use outbox_tables::outbox::AUTOVACUUM;
use outbox_tables::readiness::{self, FaultKind, Shape, Subject};
use outbox_tables::{RelayTables, sql};
use sqlx::{FromRow, PgConnection};

use super::MIGRATE;
use super::advice::{PRIVATE_SCHEMA, finding};

/// With more, the dead rows between two vacuums grow with the table.
const MAX_SCALE_FACTOR: f64 = 0.05;

/// The outbox's shape, and every finding about it and the relay's tables.
pub(super) async fn check(
    tx: &mut PgConnection,
    declaration: &Declaration,
    delivery: Delivery,
) -> Result<(Option<Shape>, Vec<Diagnostic>)> {
    let Declaration { outbox, columns, roles, .. } = declaration;
    let lease = RelayTables::of(outbox).lease;
    let role = sqlx::query_scalar(sql!("doctor.sql", "relay_role"))
        .bind(lease.schema())
        .bind(lease.name());
    let role: Option<String> = role.bind(&roles.relay).fetch_optional(&mut *tx).await?;
    let subject = Subject { relay_role: role.as_deref(), ..subject(declaration, delivery) };
    let found = readiness::check(tx, subject).await?;

    let faults = found.faults.into_iter();
    let mut findings = Vec::from_iter(faults.map(|it| finding(it, found.shape.as_ref(), columns)));
    for table in found.secured_tables.iter().filter(|_| role.is_none() || role != roles.relay) {
        let message = format!(
            "{table} has row-level security, so a relay that is not its owner may see no event"
        );
        let fix = "name the relay's role in `relay` under [database.roles], to have it checked";
        findings.push(Diagnostic::warning(Rule::RowSecurity, message, fix).help(PRIVATE_SCHEMA));
    }
    if found.shape.is_some() {
        findings.extend(autovacuum(tx, outbox).await?);
    }
    Ok((found.shape, findings))
}

/// The outbox's shape, and the faults of it that `migrate` leaves to the user, since their cure
/// could harm another writer.
pub(crate) async fn usability(
    tx: &mut PgConnection,
    declaration: &Declaration,
    delivery: Delivery,
) -> Result<(Option<Shape>, Vec<Diagnostic>)> {
    use FaultKind::{ColumnDefinition, MissingColumn, Unlogged, WrongType};
    let mut found = readiness::check(tx, subject(declaration, delivery)).await?;
    found.faults.retain(|it| {
        matches!(it.kind, MissingColumn(_) | WrongType(_) | ColumnDefinition | Unlogged)
    });
    let advise = |fault| finding(fault, found.shape.as_ref(), &declaration.columns);
    let findings = found.faults.into_iter().map(advise).collect();
    Ok((found.shape, findings))
}

/// What keeps a polled outbox from commit order, once it is set up.
pub(crate) async fn order_faults(
    tx: &mut PgConnection,
    declaration: &Declaration,
) -> Result<Vec<Diagnostic>> {
    let found = readiness::check(tx, subject(declaration, Delivery::Polling)).await?;
    let faults = found.faults.into_iter().filter(|fault| fault.kind == FaultKind::Unordered);
    Ok(faults.map(|fault| finding(fault, None, &declaration.columns)).collect())
}

pub(crate) fn missing(table: &Table) -> Diagnostic {
    Diagnostic::error(Rule::TableMissing, format!("there is no table {table}"), MIGRATE)
}

fn subject(declaration: &Declaration, delivery: Delivery) -> Subject<'_> {
    let (outbox, columns) = (&declaration.outbox, &declaration.columns);
    Subject {
        outbox,
        columns,
        delivery,
        relay_role: None,
        topics: &declaration.topics,
        topics_are_stated: declaration.is_stated(),
    }
}

#[derive(FromRow)]
struct Vacuuming {
    name: String,
    is_enabled: bool,
    factor: f64,
}

async fn autovacuum(tx: &mut PgConnection, outbox: &Table) -> Result<Vec<Diagnostic>> {
    let mut findings = Vec::new();
    let runs =
        "SELECT current_setting('autovacuum')::bool AND current_setting('track_counts')::bool";
    if !sqlx::query_scalar::<_, bool>(runs).fetch_one(&mut *tx).await? {
        let message = "autovacuum is off for the whole server, so deleted events are never removed";
        let fix = "set autovacuum = on and track_counts = on, and reload the server";
        findings.push(Diagnostic::warning(Rule::Autovacuum, message, fix));
    }
    let tables =
        sqlx::query_as(sql!("doctor.sql", "autovacuum")).bind(outbox.schema()).bind(outbox.name());
    for Vacuuming { name: table, is_enabled, factor } in tables.fetch_all(tx).await? {
        let message = if !is_enabled {
            format!("autovacuum is off for {table}, so deleted events are never removed")
        } else if factor > MAX_SCALE_FACTOR {
            format!("{table} is not vacuumed until {:.0}% of its rows are dead", factor * 100.0)
        } else {
            continue;
        };
        let fix = format!("ALTER TABLE {table} SET (autovacuum_enabled = true, {AUTOVACUUM});");
        findings.push(Diagnostic::warning(Rule::Autovacuum, message, fix));
    }
    Ok(findings)
}
