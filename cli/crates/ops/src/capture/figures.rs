//! What `status` and `doctor` read about capture. Any role may read it.

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use outbox_contracts::Declaration;
use outbox_tables::{catalog, companion, sql};
use serde::Serialize;
use sqlx::{AssertSqlSafe, FromRow, PgConnection};

use super::script::{FORMAT, shared_names};
use super::settings::Capture;
use crate::database::exists;
use crate::text::{self, shell_word};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Figures {
    /// The tables whose trigger is at work.
    pub tables: Vec<String>,
    pub kept: Vec<KeptCount>,
    #[serde(skip)]
    pub gaps: Vec<Gap>,
}

#[derive(Clone, Debug, FromRow, Serialize)]
pub struct KeptCount {
    #[serde(rename = "table")]
    pub source: String,
    /// `unmapped`, `waiting` or `unmarked`.
    pub state: String,
    pub rows: i64,
    pub since: DateTime<Utc>,
}

/// A table whose new rows do not reach the outbox.
#[derive(Clone, Debug)]
pub struct Gap {
    pub message: String,
    pub help: String,
    pub command: String,
}

/// A table that was set up for capture.
#[derive(Debug, FromRow)]
pub(super) struct Recorded {
    pub source: String,
    format: i32,
    pub digest: String,
    pub taken: i64,
    pub taken_by: Option<String>,
    trigger: String,
    pub has_trigger: bool,
    /// The table or partition, named for SQL.
    disabled_on: Option<String>,
}

impl Figures {
    /// `None` if nothing is or was captured.
    pub async fn read(
        tx: &mut PgConnection,
        captures: &[Capture],
        declaration: &Declaration,
    ) -> Result<Option<Self>> {
        let recorded = recorded(tx, declaration).await?;
        let mut figures = Self { gaps: gaps(captures, &recorded), ..Self::default() };
        let at_work = recorded.into_iter().filter(|it| it.has_trigger && it.disabled_on.is_none());
        figures.tables = at_work.map(|it| it.source).collect();
        if exists(tx, &companion(&declaration.outbox, "unmapped")).await? {
            let count = AssertSqlSafe(sql!(shared_names(declaration), "figures.sql", "kept"));
            figures.kept = sqlx::query_as(count).fetch_all(tx).await?;
        }
        let Self { tables, kept, gaps } = &figures;
        Ok((tables.len() + kept.len() + gaps.len() > 0).then_some(figures))
    }

    /// The rows that are set aside in one of these states.
    pub fn rows(&self, states: &[&str]) -> i64 {
        self.kept.iter().filter(|it| states.contains(&it.state.as_str())).map(|it| it.rows).sum()
    }
}

pub(super) async fn recorded(
    tx: &mut PgConnection,
    declaration: &Declaration,
) -> Result<Vec<Recorded>> {
    let table = companion(&declaration.outbox, "captures");
    if !exists(tx, &table).await? {
        return Ok(Vec::new());
    }
    ensure!(
        catalog::is_readable(tx, &table).await?,
        "this role cannot read {table}, and so cannot tell whether capture works; grant it SELECT"
    );
    let select = AssertSqlSafe(sql!(shared_names(declaration), "figures.sql", "recorded"));
    let recorded: Vec<Recorded> = sqlx::query_as(select).fetch_all(tx).await?;
    recorded.iter().try_for_each(|it| FORMAT.refuse_newer(it.format))?;
    Ok(recorded)
}

/// The tables that the settings or the record name, and that have no trigger at work.
pub(super) fn gaps(captures: &[Capture], recorded: &[Recorded]) -> Vec<Gap> {
    let migrate = || "outbox-contracts migrate".to_owned();
    let mut gaps = Vec::new();
    for Capture { source, .. } in captures {
        if recorded.iter().all(|it| it.source != source.to_string()) {
            gaps.push(Gap {
                message: format!(
                    "{source} has a [[capture]] and no trigger, so its rows are not sent"
                ),
                help: "run `outbox-contracts migrate`, or remove its [[capture]]".to_owned(),
                command: migrate(),
            });
        }
    }
    for Recorded { source, trigger, has_trigger, disabled_on, .. } in recorded {
        if !has_trigger {
            gaps.push(Gap {
                message: format!("the trigger on {source} is gone, so its rows are not sent"),
                help: format!(
                    "run `outbox-contracts migrate`, or to end its capture `{}`",
                    remove_command(source)
                ),
                command: migrate(),
            });
        } else if let Some(table) = disabled_on {
            let enable = format!("ALTER TABLE {table} ENABLE TRIGGER {trigger};");
            gaps.push(Gap {
                message: format!("the trigger on {source} is disabled, so its rows are not sent"),
                help: format!(
                    "{enable} then `outbox-contracts doctor` finds the pending rows that it missed"
                ),
                command: text::psql(&enable),
            });
        }
    }
    gaps
}

pub(super) fn remove_command(source: &str) -> String {
    format!("outbox-contracts capture remove {}", shell_word(source))
}

/// For an outbox under Debezium: some of the headers that its events have and no column holds.
pub async fn dropped_headers(
    tx: &mut PgConnection,
    declaration: &Declaration,
) -> Result<Vec<String>> {
    let has_column = sqlx::query_scalar(sql!("figures.sql", "has_extra_headers"));
    if !catalog::is_readable(tx, &declaration.outbox).await?
        || !has_column.bind(declaration.outbox.to_string()).fetch_one(&mut *tx).await?
    {
        return Ok(Vec::new());
    }
    let select = AssertSqlSafe(sql!(shared_names(declaration), "figures.sql", "dropped_headers"));
    Ok(sqlx::query_scalar(select).fetch_all(tx).await?)
}
