//! Applying the set-up to a database.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use outbox_contracts::Delivery;
use outbox_diagnostics::Severity;
use outbox_store::contract::Contract;
use sqlx::{Connection, PgConnection};

use super::doctor::{self, refuse_errors};
use super::existing_rows::{ExistingRows, refuse_forgotten, was_streamed};
use super::plan::Plan;
use super::steps::Steps;
use super::{polling, privileges, streaming};
use crate::capture::{self, Purpose};
use crate::database;

/// Brings the database up to `plan`, telling `report` what it does. It can be run again after any
/// failure, and looks for every reason to refuse before it changes anything.
pub async fn migrate(
    mut connection: PgConnection,
    mut plan: Plan,
    create_slot: bool,
    existing: &ExistingRows,
    replay_window: Option<Duration>,
    published: &[Contract],
    report: &dyn Fn(String),
) -> Result<()> {
    plan.read_database(&mut connection).await?;
    let plan = &plan.for_any_format()?;
    let (declaration, delivery, parts) = (&plan.declaration, plan.delivery()?, plan.parts()?);
    if plan.found.delivery == Some(Delivery::Polling) {
        report("the outbox is set up for the polling relay, and stays so".to_owned());
    }
    let mut steps = Steps { connection, report };

    let mut tx = steps.begin().await?;
    let mut stream = None;
    if delivery == Some(Delivery::Debezium) {
        super::debezium::routing::check_topics(&declaration.topics)?;
        refuse_errors(doctor::server::too_old(&mut tx).await?.as_slice())?;
        if create_slot {
            stream = Some(plan.debezium.stream(declaration, &database::name(&mut tx).await?)?);
        }
    }
    ensure!(
        stream.is_some() || delivery == Some(Delivery::Polling) || existing.leaves_them(),
        "--existing-rows applies only where a slot or the polling relay is set up"
    );
    let mut shape = None;
    if let Some(delivery) = delivery {
        let findings;
        (shape, findings) = doctor::table::usability(&mut tx, declaration, delivery).await?;
        refuse_errors(&findings).context("cannot adopt the existing outbox")?;
        let of_capture =
            capture::findings(&mut tx, &plan.captures, declaration, delivery, Purpose::Install)
                .await?;
        refuse_errors(&of_capture).context("nothing was changed")?;
        findings.iter().chain(&of_capture).for_each(|warning| report(warning.to_string()));
        // Stopping here would help no consumer, so these are only warnings.
        for finding in doctor::scheduled::old_versions(&mut tx, declaration, published).await? {
            let severity = finding.severity.max(Severity::Warning);
            report(finding.with_severity(severity).to_string());
        }
    }
    if shape.is_some() {
        existing.check_condition(&mut tx, &declaration.outbox).await?;
    }
    if let Some(stream) = &stream {
        streaming::check(&mut tx, stream, shape.as_ref(), existing).await?;
    }
    privileges::check(&mut tx, plan, stream.as_ref()).await?;
    let mut adoption = None;
    if let (Some(Delivery::Polling), Some(shape)) = (delivery, &shape) {
        if was_streamed(&mut tx, &declaration.outbox).await? {
            let (outbox, columns) = (&declaration.outbox, &declaration.columns);
            let pending = existing.is_pending();
            refuse_forgotten(&mut tx, outbox, columns, &pending, replay_window).await?;
        }
        adoption = Some(polling::Adoption::check(&mut tx, plan, shape, existing).await?);
    }
    tx.commit().await?;

    if let Some(adoption) = &adoption {
        adoption.prepare(&mut steps).await?;
    }
    steps.apply(&parts).await?;
    for table in plan.tables() {
        report(format!("{table} is set up"));
    }
    if let Some(adoption) = &adoption {
        adoption.report_outcome(&mut steps).await?;
    }
    if delivery == Some(Delivery::Debezium) {
        streaming::check_role(&mut steps, &plan.debezium.role, stream.is_some()).await?;
    }
    if let Some(stream) = &stream {
        streaming::set_up(&mut steps, stream, existing, replay_window).await?;
    }
    for script in plan.capture_scripts()? {
        capture::install(&mut steps, &script, declaration).await?;
    }
    Ok(steps.connection.close().await?)
}
