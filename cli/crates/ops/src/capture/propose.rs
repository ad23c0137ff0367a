//! The mapping that `init` proposes for a table, and the message that it would give.

use anyhow::{Result, anyhow, bail, ensure};
use outbox_contracts::{Declaration, Delivery};
use outbox_tables::readiness::WRITTEN;
use outbox_tables::sql;
use serde_json::Value;
use sqlx::{AssertSqlSafe, PgConnection, Row};

use super::guess::{self, Column};
use super::script::Script;
use super::settings::{Afterwards, Capture, Source, companion_suffixes};
use super::trial::{attempt, reason};
use crate::database;

#[derive(Debug, Default)]
pub struct Proposal {
    /// Sections of `outbox.toml`. Empty if there is nothing to capture.
    pub settings: String,
    /// A row of the table, as the relay would print it.
    pub message: Option<String>,
    pub notes: Vec<String>,
}

/// For `table`, or else for the one table that looks like an outbox. It only reads.
pub async fn propose(
    connection: &mut PgConnection,
    declaration: &Declaration,
    table: Option<&str>,
) -> Result<Proposal> {
    let only_note = |note| Ok(Proposal { notes: vec![note], ..Proposal::default() });
    let mut tx = database::snapshot(connection).await?;
    let source = match table {
        Some(table) => Source::parse(table).map_err(|error| anyhow!(error))?,
        None => match &candidates(&mut tx).await?[..] {
            [only] => only.clone(),
            [] => {
                return only_note(
                    "no table looks like an outbox of your own; if one is, name it with --table"
                        .to_owned(),
                );
            }
            several => {
                let names = several.iter().map(Source::to_string).collect::<Vec<_>>().join(", ");
                return only_note(format!(
                    "several tables look like an outbox ({names}); name one with --table"
                ));
            }
        },
    };
    let read = sqlx::query_as(sql!("propose.sql", "columns")).bind(source.quoted());
    let mut columns: Vec<Column> = read.fetch_all(&mut *tx).await?;
    ensure!(
        !columns.is_empty(),
        "there is no table {}; write --table as schema.table, unquoted",
        source.quoted()
    );
    let has = |name: &str, type_name: Option<&str>| {
        columns
            .iter()
            .any(|it| it.name == name && type_name.is_none_or(|wanted| it.type_name == wanted))
    };
    let is_known = |it: &Column| {
        it.name == "created_at" || WRITTEN.iter().any(|ours| ours.default_name() == it.name)
    };
    if has("id", Some("uuid"))
        && WRITTEN.iter().all(|it| has(it.default_name(), None))
        && columns.iter().all(is_known)
    {
        return only_note(format!(
            "{source} has our shape, and needs no capture; name it under [database], and run `outbox-contracts doctor`"
        ));
    }

    let names = super::script::names_for(declaration, &source);
    sqlx::raw_sql("SET LOCAL row_security = on").execute(&mut *tx).await?;
    for column in &mut columns {
        let select = sql!(names, "propose.sql", "values", column = column.sql);
        if let Ok(row) = attempt(&mut tx, format!("SELECT ARRAY({select})")).await? {
            column.values = row.try_get(0)?;
        }
    }
    let alias = sqlx::query_scalar::<_, String>("SELECT quote_ident($1)").bind(source.name.clone());
    let mut capture = guess::capture(source, &alias.fetch_one(&mut *tx).await?, &columns);
    if capture.pending.is_some() {
        let select = AssertSqlSafe(sql!(names, "parts.sql", "likely_order"));
        let order: String = sqlx::query_scalar(select).fetch_one(&mut *tx).await?;
        capture.order = order.strip_suffix(", ctid").map(str::to_owned);
    }

    let mut proposal =
        Proposal { settings: settings(&capture, declaration), ..Proposal::default() };
    match message(&mut tx, &Script::new(&capture, declaration, Delivery::Polling), declaration)
        .await
    {
        Ok(message) => proposal.message = Some(message),
        Err(error) => proposal.notes.push(format!("no message can be shown: {error}")),
    }
    if capture.key.is_none() {
        let note = "no column looks like the message's key; add `key` to [[capture]], or the \
                    events are sent in no order";
        proposal.notes.push(note.to_owned());
    }
    proposal.notes.push(
        "next: make the message match your publisher's, and run `outbox-contracts migrate`"
            .to_owned(),
    );
    tx.commit().await?;
    Ok(proposal)
}

async fn candidates(tx: &mut PgConnection) -> Result<Vec<Source>> {
    let ours = companion_suffixes().collect::<Vec<_>>().join("|");
    let found = sqlx::query_as(sql!("propose.sql", "candidates")).bind(ours).fetch_all(tx).await?;
    Ok(found.into_iter().map(|(schema, name)| Source { schema, name }).collect())
}

fn settings(capture: &Capture, declaration: &Declaration) -> String {
    // A JSON string is also a TOML string.
    let line = |key: &str, value: &str| format!("{key} = {}\n", Value::from(value));
    let mut text = String::new();
    let collides = capture.source.collides_with(&declaration.outbox);
    if collides || declaration.delivery.is_none() {
        text += "[database]\n";
        text.extend(collides.then(|| line("table", "contracts_outbox")));
        text.extend(declaration.delivery.is_none().then(|| line("delivery", "polling")));
        text += "\n";
    }
    let source = capture.source.to_string();
    let table = source.strip_prefix("public.").filter(|name| !name.contains('.'));
    text += &format!("[[capture]]\n{}", line("table", table.unwrap_or(&source)));
    for (key, value) in [
        ("id", capture.id.as_ref()),
        ("aggregate", Some(&capture.aggregate)),
        ("key", capture.key.as_ref()),
        ("type", Some(&capture.event_type)),
        ("payload", Some(&capture.payload)),
        ("headers", capture.headers.as_ref()),
        ("not-before", capture.not_before.as_ref()),
        ("pending", capture.pending.as_ref()),
        ("order", capture.order.as_ref()),
    ] {
        text.extend(value.map(|value| line(key, value)));
    }
    text += "# Your publisher goes on sending every row, until you turn on what follows.\n# ";
    text + &match &capture.afterwards {
        Afterwards::Mark(list) => line("mark", list),
        // A publisher that deletes what it has sent leaves only rows that are still to be sent.
        _ => format!("delete = true\n# {}", line("pending", "true")),
    }
}

async fn message(
    tx: &mut PgConnection,
    script: &Script<'_>,
    declaration: &Declaration,
) -> Result<String> {
    sqlx::raw_sql(AssertSqlSafe(script.set_local())).execute(&mut *tx).await?;
    let values = script.expressions().map(|it| format!("{}::text", it.sql)).join(", ");
    let row =
        match attempt(tx, sql!(script.names, "propose.sql", "message", values = values)).await? {
            Ok(row) => row,
            Err(sqlx::Error::RowNotFound) => bail!("the table has no row that this role can see"),
            Err(error) => bail!(reason(&error)),
        };
    let values: Vec<Option<String>> = row.try_get(0)?;
    let [id, Some(aggregate), key, Some(event_type), Some(payload), headers, _] = &values[..]
    else {
        bail!("`aggregate`, `type` or `payload` is null in the table's first row");
    };
    let id = Value::from(id.as_deref().unwrap_or("…"));
    let key = key.as_deref().map_or(id.clone(), Value::from);
    let (topic, event_type) =
        (Value::from(declaration.topics.of(aggregate, event_type)), Value::from(&**event_type));
    let headers = headers.as_ref().map(|it| format!(r#","headers":{it}"#)).unwrap_or_default();
    Ok(format!(
        r#"{{"id":{id},"topic":{topic},"key":{key},"type":{event_type}{headers},"payload":{payload}}}"#
    ))
}
