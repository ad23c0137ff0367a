//! Trying the settings on the database, for `migrate` and `doctor`. Nothing here writes.

use anyhow::Result;
use outbox_contracts::{Declaration, Delivery};
use outbox_diagnostics::{Diagnostic, Rule};
use outbox_tables::sql;
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, Connection, FromRow, PgConnection, Row};

use super::figures::{self, Recorded};
use super::script::Script;
use super::settings::{Afterwards, Capture};
use crate::database::{INSUFFICIENT_PRIVILEGE, code};

const MEND: &str = "mend it in outbox.toml: it is SQL over one row of the table, so a constant \
    needs single quotes, and a column with capitals needs double ones";
const MOST_COUNTED: i64 = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// The user is about to own the functions, and needs every right that they use.
    Install,
    /// What is installed is compared with the settings.
    Inspect,
}

#[derive(FromRow)]
struct Found {
    is_table: bool,
    has_children: bool,
    owner: String,
    is_owner: bool,
    may_look: bool,
    hides_rows: bool,
    /// A publication that would send the change which marks a row.
    publication: Option<String>,
}

/// Takes a connection that is in a transaction.
pub async fn findings(
    tx: &mut PgConnection,
    captures: &[Capture],
    declaration: &Declaration,
    delivery: Delivery,
    purpose: Purpose,
) -> Result<Vec<Diagnostic>> {
    let recorded = figures::recorded(tx, declaration).await?;
    let mut findings = Vec::new();
    for capture in captures {
        let script = Script::new(capture, declaration, delivery);
        let record = recorded.iter().find(|it| it.source == capture.source.to_string());
        let mut savepoint = tx.begin().await?;
        sqlx::raw_sql(AssertSqlSafe(script.set_local())).execute(&mut *savepoint).await?;
        findings.extend(try_one(&mut savepoint, &script, record, purpose).await?);
        savepoint.rollback().await?;
        if purpose == Purpose::Inspect && record.is_some_and(|it| it.digest != script.digest()) {
            let message =
                format!("the trigger on {} has other settings than outbox.toml", capture.source);
            let fix = "run `outbox-contracts migrate`";
            findings.push(Diagnostic::warning(Rule::CaptureTrigger, message, fix));
        }
    }
    if purpose == Purpose::Inspect {
        let gaps = figures::gaps(captures, &recorded);
        findings.extend(
            gaps.into_iter().map(|it| Diagnostic::error(Rule::CaptureTrigger, it.message, it.help)),
        );
    }
    for Recorded { source, .. } in &recorded {
        if captures.iter().all(|capture| capture.source.to_string() != *source) {
            let message = format!("{source} is captured, and outbox.toml does not say so");
            let fix =
                format!("add its [[capture]] again, or run `{}`", figures::remove_command(source));
            findings.push(Diagnostic::warning(Rule::CaptureTrigger, message, fix));
        }
    }
    Ok(findings)
}

async fn try_one(
    tx: &mut PgConnection,
    script: &Script<'_>,
    record: Option<&Recorded>,
    purpose: Purpose,
) -> Result<Vec<Diagnostic>> {
    let Capture { source, afterwards, pending, .. } = script.capture;
    let find = sqlx::query_as(sql!("trial.sql", "table")).bind(&source.schema).bind(&source.name);
    let found: Option<Found> =
        find.bind(*afterwards == Afterwards::Delete).fetch_optional(&mut *tx).await?;
    let refuse =
        |message, fix: &str| Ok(vec![Diagnostic::error(Rule::CaptureMapping, message, fix)]);
    let Some(found) = found.filter(|found| found.is_table) else {
        let fix = "write `table` as schema.table, with its capitals and no quotes";
        return refuse(format!("there is no table {} to capture", source.quoted()), fix);
    };
    if found.has_children {
        let message =
            format!("other tables inherit from {source}, and its trigger would miss their rows");
        return refuse(message, "give each table that takes rows a [[capture]] of its own");
    }
    if purpose == Purpose::Install && !found.is_owner {
        let message =
            format!("{source} belongs to {}, and only its owner can capture it", found.owner);
        return refuse(message, "connect as that role, or as a member of it");
    }

    let (mut findings, mut untried) = (Vec::new(), Vec::new());
    for (name, trial) in script.trials() {
        match attempt(tx, trial).await? {
            Ok(_) => {}
            // PostgreSQL reads a statement before it asks for the right to its table.
            Err(error)
                if purpose == Purpose::Inspect
                    && code(&error).as_deref() == Some(INSUFFICIENT_PRIVILEGE) =>
            {
                untried.extend((!found.may_look).then_some(name));
            }
            Err(error) => {
                let message =
                    format!("`{name}` in [[capture]] of {source} is wrong: {}", reason(&error));
                findings.push(Diagnostic::error(Rule::CaptureMapping, message, MEND));
            }
        }
    }
    if !untried.is_empty() {
        let message = format!(
            "the expressions for {source} were not tried, since this role cannot use its schema"
        );
        findings.push(Diagnostic::warning(
            Rule::NotInspected,
            message,
            "connect as the table's owner",
        ));
    }
    if !findings.is_empty() {
        return Ok(findings);
    }

    let is_marking = *afterwards != Afterwards::Leave;
    if let Some(publication) = found.publication.filter(|_| is_marking) {
        let message = format!(
            "the publication {publication} has {source}, so its reader sees `{}` as one more change",
            script.mark_name()
        );
        let fix = "if a connector delivers the table, capture sends each event a second time; \
                   otherwise see that the reader ignores that change";
        findings.push(Diagnostic::warning(Rule::CaptureMapping, message, fix));
    }
    if !record.is_some_and(|it| it.has_trigger) {
        findings.extend(try_on_rows(tx, script).await?);
    } else if is_marking && pending.is_some() && !found.hides_rows {
        findings.extend(left_pending(tx, script).await?);
    }
    Ok(findings)
}

/// A row that fails is set aside and loses nothing, so this only warns.
async fn try_on_rows(tx: &mut PgConnection, script: &Script<'_>) -> Result<Vec<Diagnostic>> {
    let mut findings = Vec::new();
    for expression in script.expressions() {
        let sample = sql!(script.names, "trial.sql", "sample", expression = expression.sql);
        let fault = match attempt(tx, sample).await? {
            Ok(row) if expression.is_required && row.try_get::<i64, _>(0)? > 0 => {
                "it is null".to_owned()
            }
            Err(error) if code(&error).as_deref() != Some(INSUFFICIENT_PRIVILEGE) => reason(&error),
            _ => continue,
        };
        let (name, source) = (expression.name, &script.capture.source);
        let message =
            format!("`{name}` in [[capture]] of {source} fails on a row that is there: {fault}");
        let fix = "mend it in outbox.toml, or such rows will be set aside until you do";
        findings.push(Diagnostic::warning(Rule::CaptureMapping, message, fix));
    }
    Ok(findings)
}

/// Each captured row is marked, so one that is pending was never captured, or could not be marked.
async fn left_pending(tx: &mut PgConnection, script: &Script<'_>) -> Result<Option<Diagnostic>> {
    let count = sql!(script.names, "trial.sql", "left_pending", most = MOST_COUNTED);
    let Ok(row) = attempt(tx, count).await? else { return Ok(None) };
    let (rows, source) = (row.try_get::<i64, _>(0)?, script.capture.source.to_string());
    let message = format!(
        "{source} has pending rows that capture will not take ({}{rows}): they are older than \
         `{}`, or were updated, or were written with the trigger off",
        if rows == MOST_COUNTED { "at least " } else { "" },
        script.mark_name(),
    );
    let fix = format!(
        "let your publisher send them; or, to have them taken, run `{}` and then \
         `outbox-contracts migrate`",
        figures::remove_command(&source)
    );
    Ok((rows > 0).then(|| Diagnostic::warning(Rule::CapturePending, message, fix)))
}

/// The inner error is PostgreSQL's refusal, after which the transaction goes on.
pub(super) async fn attempt(tx: &mut PgConnection, sql: String) -> Result<sqlx::Result<PgRow>> {
    let mut savepoint = tx.begin().await?;
    let answer = sqlx::query(AssertSqlSafe(sql)).persistent(false).fetch_one(&mut *savepoint).await;
    savepoint.rollback().await?;
    Ok(answer)
}

pub(crate) fn reason(error: &sqlx::Error) -> String {
    error.as_database_error().map_or_else(|| error.to_string(), |it| it.message().to_owned())
}
