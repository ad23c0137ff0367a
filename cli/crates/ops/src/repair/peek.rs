//! The events that wait to be sent, as a sink would get them. It only reads, and locks no row.

use std::collections::{BTreeMap, HashSet};
use std::fmt::{self, Display, Formatter};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use outbox_contracts::{Declaration, Delivery};
use outbox_diagnostics::printable;
use outbox_tables::{Names, RelayTables, SHARDS, companion, is_live, shard_of, sql};
use serde::Serialize;
use sqlx::{FromRow, PgConnection, PgTransaction};
use uuid::Uuid;

use super::report::as_stored;
use super::{MessageId, Selection};
use crate::database::{self, exists, require_relay_tables};
use crate::setup::debezium::{self, Coverage};
use crate::setup::delivery;
use crate::text;

/// How many events are counted. Following reads as many of the newest, from each shard and table.
const WINDOW: u32 = 1000;
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
/// How many payloads are in memory at once while following.
const PAGE: usize = 200;
/// How many ids are in memory at once while following.
const MOST_REMEMBERED: usize = 1_000_000;

/// A line of the stdout sink, and why the event waits.
#[derive(Debug, Serialize, FromRow)]
struct Waiting {
    id: Uuid,
    #[sqlx(skip)]
    topic: String,
    #[sqlx(rename = "aggregateid")]
    key: String,
    #[serde(rename = "type")]
    #[sqlx(rename = "type")]
    name: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[sqlx(json)]
    headers: BTreeMap<String, String>,
    #[serde(serialize_with = "as_stored")]
    payload: Option<String>,
    #[sqlx(rename = "aggregatetype")]
    aggregate: String,
    state: String,
    why: String,
}

/// The oldest events: those that are held, then those in the outbox, and last scheduled ones.
#[derive(Debug, Serialize)]
pub struct Oldest {
    total: usize,
    /// Whether counting stopped there, so that there may be more.
    total_is_bound: bool,
    events: Vec<Waiting>,
}

pub struct Peek<'a> {
    declaration: &'a Declaration,
    selection: &'a Selection,
    sources: Vec<Source>,
    /// The statement that reads events by their ids, from any source.
    by_id: String,
}

/// The statements of one table in which events wait.
struct Source {
    events: String,
    oldest_ids: String,
    newest_ids: String,
}

impl<'a> Peek<'a> {
    pub async fn open(
        db: &mut PgConnection,
        declaration: &'a Declaration,
        debezium: &debezium::Settings,
        selection: &'a Selection,
    ) -> Result<Self> {
        let (mut tx, outbox) = (database::begin(db).await?, &declaration.outbox);
        ensure!(
            exists(&mut tx, outbox).await?,
            "there is no outbox {outbox}; run `outbox-contracts migrate`, or name your table under \
             [database] in outbox.toml"
        );
        let names = Selection::add_parameters(Names::of_events(outbox, &declaration.columns));
        let names = (names.clone())
            .with("head", sql!(names, "peek.sql", "head"))
            .with("is_selected", sql!(names, "peek.sql", "is_selected"))
            .with("is_selected_in_outbox", sql!(names, "peek.sql", "is_selected_in_outbox"));
        let tables = RelayTables::of(outbox);
        let is_polled =
            delivery::resolve(&mut tx, declaration, debezium).await? == Delivery::Polling;
        let mut sources = Vec::new();
        // Events may have been held at a move to Debezium.
        if is_polled || exists(&mut tx, &tables.format).await? {
            require_relay_tables(&mut tx, &tables).await?;
            sources.push(Source {
                events: sql!(names, "peek.sql", "held"),
                oldest_ids: sql!(names, "peek.sql", "oldest_held"),
                newest_ids: sql!(names, "peek.sql", "newest_kept", table = tables.held),
            });
        }
        if is_polled {
            let names = (names.clone())
                .with("shard", shard_of(&names.fill("event.{aggregateid}", &[])))
                .with("selected_shard", shard_of(&names.fill("{key}", &[])))
                .with("shards", SHARDS);
            sources.push(Source {
                events: sql!(names, "peek.sql", "polled", lease_is_live = is_live("lease")),
                oldest_ids: sql!(names, "peek.sql", "oldest_polled"),
                newest_ids: sql!(names, "peek.sql", "newest_polled"),
            });
        } else {
            let stream = debezium.stream(declaration, &database::name(&mut tx).await?)?;
            let [covered, confirmed] = Coverage::conditions(&mut tx, &stream).await?;
            let names = names.clone().with("covered", covered).with("confirmed", confirmed);
            sources.push(Source {
                events: sql!(names, "peek.sql", "streamed", slot = stream.slot),
                oldest_ids: sql!(names, "peek.sql", "oldest_streamed"),
                newest_ids: sql!(names, "peek.sql", "newest_streamed"),
            });
        }
        let scheduled = companion(outbox, "scheduled");
        if exists(&mut tx, &scheduled).await? {
            sources.push(Source {
                events: sql!(names, "peek.sql", "scheduled"),
                oldest_ids: sql!(names, "peek.sql", "oldest_scheduled"),
                newest_ids: sql!(names, "peek.sql", "newest_kept", table = scheduled),
            });
        }
        tx.commit().await?;
        let all: Vec<_> = sources.iter().map(|source| source.events.as_str()).collect();
        let by_id = sql!(names, "peek.sql", "by_id", sources = all.join(" UNION ALL "));
        Ok(Self { declaration, selection, sources, by_id })
    }

    pub async fn oldest(&self, db: &mut PgConnection) -> Result<Oldest> {
        let mut tx = indexed_snapshot(db).await?;
        let most = WINDOW.max(self.limit().saturating_add(1));
        let ids = self.oldest_ids(&mut tx, most).await?;
        let events = self.events(&mut tx, &ids[..ids.len().min(self.limit() as usize)]).await?;
        tx.commit().await?;
        Ok(Oldest { total: ids.len(), total_is_bound: ids.len() == most as usize, events })
    }

    /// Prints the oldest events, and then each new one that waits for long enough to be seen.
    /// It ends when `print` returns false.
    pub async fn follow(
        &self,
        db: &mut PgConnection,
        print: impl Fn(&str) -> Result<bool>,
    ) -> Result<()> {
        let mut tx = indexed_snapshot(db).await?;
        let mut new = self.oldest_ids(&mut tx, WINDOW.max(self.limit())).await?;
        new.truncate(self.limit() as usize);
        let mut known: HashSet<_> = self.newest_ids(&mut tx).await?.into_iter().collect();
        tx.commit().await?;
        known.extend(&new);
        let mut pause = SHORTEST_PAUSE;
        loop {
            for page in new.chunks(PAGE) {
                let mut tx = indexed_snapshot(db).await?;
                let events = self.events(&mut tx, page).await?;
                // A slow reader must not keep a snapshot open.
                tx.commit().await?;
                if !print(&lines(&events))? {
                    return Ok(());
                }
            }
            tokio::time::sleep(pause).await;
            let (start, mut tx) = (Instant::now(), indexed_snapshot(db).await?);
            let newest = self.newest_ids(&mut tx).await?;
            tx.commit().await?;
            // A look that is slow is taken less often.
            pause = SHORTEST_PAUSE.max(start.elapsed() * 4);
            new = newest.iter().copied().filter(|id| known.insert(*id)).collect();
            if known.len() > MOST_REMEMBERED {
                known = newest.into_iter().collect();
            }
        }
    }

    fn limit(&self) -> u32 {
        self.selection.limit.unwrap_or(u32::MAX)
    }

    async fn oldest_ids(&self, tx: &mut PgConnection, most: u32) -> Result<Vec<Uuid>> {
        let mut ids = Vec::new();
        for source in &self.sources {
            ids.extend(self.ids(tx, &source.oldest_ids, most - ids.len() as u32).await?);
        }
        Ok(ids)
    }

    async fn newest_ids(&self, tx: &mut PgConnection) -> Result<Vec<Uuid>> {
        let mut ids = Vec::new();
        for source in &self.sources {
            ids.extend(self.ids(tx, &source.newest_ids, WINDOW).await?);
        }
        Ok(ids)
    }

    async fn ids(&self, tx: &mut PgConnection, sql: &str, limit: u32) -> Result<Vec<Uuid>> {
        let selection = Selection { limit: Some(limit), ..self.selection.clone() };
        let rows: Vec<(Uuid,)> = selection.fetch(tx, sql.to_owned()).await?;
        Ok(rows.into_iter().map(|(id,)| id).collect())
    }

    /// Those of `ids` that the selection wants.
    async fn events(&self, tx: &mut PgConnection, ids: &[Uuid]) -> Result<Vec<Waiting>> {
        let ids = ids.iter().copied().map(MessageId::Event).collect();
        let selection = Selection { ids, ..self.selection.clone() };
        let mut events: Vec<Waiting> = selection.fetch(tx, self.by_id.clone()).await?;
        for event in &mut events {
            event.topic = self.declaration.topics.of(&event.aggregate, &event.name);
        }
        Ok(events)
    }
}

async fn indexed_snapshot(db: &mut PgConnection) -> Result<PgTransaction<'_>> {
    let mut tx = database::snapshot(db).await?;
    sqlx::raw_sql(sql!("peek.sql", "use_indexes")).execute(&mut *tx).await?;
    Ok(tx)
}

impl Oldest {
    /// What the lines leave unsaid.
    pub fn remark(&self) -> Option<String> {
        let at_least = if self.total_is_bound { "at least " } else { "" };
        match self.total.saturating_sub(self.events.len()) {
            0 => self.events.is_empty().then(|| "No such event is waiting.".to_owned()),
            more => Some(format!(
                "and {at_least}{} more; raise --limit to see them",
                text::count(more as i64)
            )),
        }
    }
}

impl Display for Oldest {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        formatter.write_str(&lines(&self.events))
    }
}

/// A line of JSON for each event. In JSON, a line break or a tab can only be white space.
fn lines(events: &[Waiting]) -> String {
    let lines = events.iter().flat_map(serde_json::to_string);
    lines.map(|line| printable(&line.replace(['\n', '\r', '\t'], " ")) + "\n").collect()
}
