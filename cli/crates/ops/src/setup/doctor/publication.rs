//! Whether the publication sends every insert into the outbox, and nothing else.

use anyhow::Result;
use outbox_diagnostics::{Diagnostic, Rule};
use outbox_tables::readiness::sent_names;
use outbox_tables::{quote_identifier, sql};
use sqlx::{PgConnection, Row};

use super::MIGRATE;
use crate::setup::debezium::Stream;

pub(crate) async fn check(tx: &mut PgConnection, stream: &Stream) -> Result<Vec<Diagnostic>> {
    let Stream { outbox, publication, .. } = stream;
    let query =
        sqlx::query(sql!("doctor.sql", "publication")).bind(publication).bind(outbox.schema());
    let query = query.bind(outbox.name()).bind(sent_names(&stream.columns));
    let Some(row) = query.fetch_optional(tx).await? else {
        let message = format!("there is no publication {publication}");
        return Ok(vec![Diagnostic::error(Rule::PublicationMissing, message, MIGRATE)]);
    };
    let alter = format!("ALTER PUBLICATION {}", quote_identifier(publication));
    let insert_only = format!(
        "{alter} SET (publish = 'insert'); if it has other readers, name a new one in [debezium] \
         publication instead"
    );
    let mut findings = Vec::new();
    if !row.try_get::<bool, _>("has_table")? {
        let message =
            format!("{outbox} is not in the publication {publication}, so nothing is sent");
        findings.push(Diagnostic::error(Rule::TableNotPublished, message, MIGRATE));
    }
    if row.try_get("hides_root")? {
        let message = format!(
            "{outbox} is partitioned, and the connector ignores rows that are published under \
             their partitions' names"
        );
        let fix = format!("{alter} SET (publish_via_partition_root = true);");
        findings.push(Diagnostic::error(Rule::PartitionRoot, message, fix));
    }
    if !row.try_get::<bool, _>("pubinsert")? {
        let message = format!("the publication {publication} does not send inserts");
        findings.push(Diagnostic::error(Rule::PublicationOperations, message, insert_only));
    } else if row.try_get("sends_more")? {
        let message = format!(
            "the publication {publication} sends updates or truncates, which are not events and \
             can fail the connector"
        );
        findings.push(Diagnostic::warning(Rule::PublicationOperations, message, insert_only));
    }
    if row.try_get("filters_rows")? || row.try_get("filters_columns")? {
        let message =
            format!("the publication {publication} leaves out rows or columns of {outbox}");
        let fix =
            format!("BEGIN; {alter} DROP TABLE {outbox}; {alter} ADD TABLE {outbox}; COMMIT;");
        findings.push(Diagnostic::error(Rule::PublicationFilter, message, fix));
    }
    Ok(findings)
}
