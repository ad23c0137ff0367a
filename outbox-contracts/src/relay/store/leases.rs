//! The heartbeat: a relay's report of itself, and its leases.

use std::time::SystemTime;

use outbox_tables::{Names, RELAY_FORMAT, SHARDS, hidden_by_row_security_sql, sql};
use sqlx::{PgConnection, Row};

use super::Store;
use super::connection::query;
use super::setup::{refuse_hidden_rows, tables_read};
use crate::relay::Snapshot;
use crate::relay::destination::{Destination, Takeover};
use crate::relay::error::Interruption;
use crate::relay::horizon::START;

/// Shards, each with the token under which it was claimed, and its floor.
pub struct Leases {
    pub shards: Vec<i64>,
    pub tokens: Vec<i64>,
    pub floors: Vec<i64>,
}

pub struct Heartbeat {
    pub fair_share: usize,
    /// Each newly claimed shard, with its token and its stored floor.
    pub claimed: Vec<(i64, i64, i64)>,
}

impl Store<'_> {
    /// Says that this relay is alive and how it is doing, renews `held`, and claims the rest of
    /// its fair share.
    pub async fn heartbeat(
        &mut self,
        held: &Leases,
        may_claim: bool,
        state: &Snapshot,
    ) -> Result<Heartbeat, Interruption> {
        self.connection.shorten_lease_if_unneeded();
        let (config, names) = (self.config, &self.names);
        let lease = self.connection.lease().as_secs_f64();
        let mut tx = self.connection.begin().await?;

        let hidden = hidden_by_row_security_sql();
        let row = query(sql!(names, "leases.sql", "survey", hidden_by_row_security = hidden))
            .bind(tables_read(&config.tables))
            .bind(config.tables.archive.to_string())
            .fetch_one(tx.executor())
            .await?;
        refuse_hidden_rows(&row.try_get::<Vec<String>, _>("hidden")?)?;
        if row.try_get::<Option<i32>, _>("format")? != Some(RELAY_FORMAT.current) {
            return Err(Interruption::FormatChanged);
        }
        self.has_archive = row.try_get("has_archive")?;

        if held.shards.is_empty() && !take_over(tx.executor(), names, &config.takeover).await? {
            tx.commit().await?;
            if !std::mem::replace(&mut self.has_stood_by, true) {
                tracing::warn!("standing by until the relays with another destination have gone");
            }
            return Ok(Heartbeat { fair_share: 0, claimed: Vec::new() });
        }

        let age = |moment: SystemTime| moment.elapsed().unwrap_or_default().as_secs_f64();
        let trouble = state.trouble.as_ref();
        let row = query(sql!(names, "leases.sql", "announce"))
            .bind(config.instance)
            .bind(&config.name)
            .bind(trouble.map(|trouble| trouble.kind.as_str()))
            .bind(lease)
            .bind(state.last_progress.map(age))
            .bind(trouble.map(|trouble| &trouble.error))
            .bind(trouble.map(|trouble| age(trouble.since)))
            .fetch_one(tx.executor())
            .await?;
        let relays = row.try_get::<i64, _>("others")? as usize + 1;
        let rank = row.try_get::<i64, _>("rank")? as usize;
        let fair_share = SHARDS / relays + usize::from(rank < SHARDS % relays);

        if !held.shards.is_empty() {
            let renewed = query(sql!(names, "leases.sql", "renew"))
                .bind(&held.shards)
                .bind(&held.tokens)
                .bind(config.instance)
                .bind(lease)
                .bind(&held.floors)
                .bind(self.setup.sequence_file)
                .execute(tx.executor())
                .await?;
            if renewed.rows_affected() != held.shards.len() as u64 {
                return Err(Interruption::LeaseLost);
            }
        }

        let mut claimed = Vec::new();
        if may_claim && held.shards.len() < fair_share {
            let claim = query(sql!(names, "leases.sql", "claim"))
                .bind(config.instance)
                .bind(&config.name)
                .bind(&held.shards)
                .bind(lease)
                .bind((fair_share - held.shards.len()) as i64)
                .bind(self.setup.sequence_file);
            for row in claim.fetch_all(tx.executor()).await? {
                let floor = row.try_get::<Option<i64>, _>("floor")?.unwrap_or(START);
                claimed.push((row.try_get("shard")?, row.try_get("token")?, floor));
            }
        }
        tx.commit().await?;
        Ok(Heartbeat { fair_share, claimed })
    }

    pub async fn release(&mut self, shards: &[i64]) -> sqlx::Result<()> {
        let mut tx = self.connection.begin().await?;
        let release = query(sql!(self.names, "leases.sql", "release"));
        release.bind(shards).bind(self.config.instance).execute(tx.executor()).await?;
        tx.commit().await
    }

    /// Gives up every lease and disconnects.
    pub async fn leave(mut self) -> sqlx::Result<()> {
        let mut tx = self.connection.begin().await?;
        // Waiting for the disk here also makes every earlier commit durable.
        tx.run("SET LOCAL synchronous_commit TO DEFAULT").await?;
        let leave = query(sql!(self.names, "leases.sql", "leave"));
        leave.bind(self.config.instance).execute(tx.executor()).await?;
        tx.commit().await?;
        self.connection.close().await
    }
}

/// Makes this relay's destination the outbox's, or says that it has to stand by.
async fn take_over(
    tx: &mut PgConnection,
    names: &Names,
    own: &Takeover,
) -> Result<bool, Interruption> {
    let with_own = |sql| query(sql).bind(&own.destination.kind).bind(&own.destination.address);
    query(sql!(names, "leases.sql", "take_turn")).execute(&mut *tx).await?;
    let find = with_own(sql!(names, "leases.sql", "other_destination"));
    let Some(row) = find.fetch_optional(&mut *tx).await? else { return Ok(true) };
    if let Some(kind) = row.try_get("sink")? {
        let other = Destination::new(kind, row.try_get("address")?);
        if !own.is_due(&other, row.try_get("is_live")?)? {
            return Ok(false);
        }
    }
    with_own(sql!(names, "leases.sql", "record_destination")).execute(tx).await?;
    Ok(true)
}
