//! Who is running, and who holds which shard. Only the database's clock decides.

use sqlx::{Connection, SqlStr};

use super::{Store, sql};
use crate::relay::error::Interruption;
use crate::relay::{SHARDS, Tables};

/// Shards, each with the token under which it was claimed.
pub struct Leases {
    pub shards: Vec<i64>,
    pub tokens: Vec<i64>,
}

/// Matches the leases `$1` and `$2` of relay `$3`, unless they have expired.
pub const STILL_HELD: &str = "shard = ANY($1) AND token = ($2::bigint[])[array_position($1, shard)]
    AND instance = $3 AND expires_at > clock_timestamp()";

pub struct Statements {
    announce: SqlStr,
    renew: SqlStr,
    claim: SqlStr,
    release: SqlStr,
    leave: SqlStr,
}

impl Statements {
    pub fn new(Tables { relays, lease, .. }: &Tables) -> Self {
        let expiry = "clock_timestamp() + make_interval(secs => $4)";
        let free =
            format!("UPDATE {lease} SET instance = NULL, owner = NULL, expires_at = 'epoch'");
        Self {
            announce: sql(format!(
                "WITH announced AS (
                     INSERT INTO {relays} (instance, name, expires_at) VALUES ($1, $2, {expiry})
                     ON CONFLICT (instance) DO UPDATE SET expires_at = excluded.expires_at),
                 buried AS (
                     DELETE FROM {relays} WHERE instance = ANY(ARRAY(
                         SELECT instance FROM {relays} WHERE instance <> $1 AND expires_at <= now()
                         FOR UPDATE SKIP LOCKED)))
                 SELECT count(*), count(*) FILTER (WHERE instance < $1), to_regclass($3) IS NOT NULL
                 FROM {relays} WHERE instance <> $1 AND expires_at > now()"
            )),
            renew: sql(format!("UPDATE {lease} SET expires_at = {expiry} WHERE {STILL_HELD}")),
            // A relay that has reconnected takes its own leases back without waiting.
            claim: sql(format!(
                "UPDATE {lease} SET token = token + 1, instance = $1, owner = $2, expires_at = {expiry}
                 WHERE shard = ANY(ARRAY(
                     SELECT shard FROM {lease}
                     WHERE shard <> ALL($3) AND (expires_at <= clock_timestamp() OR instance = $1)
                     ORDER BY shard LIMIT $5 FOR UPDATE SKIP LOCKED))
                 RETURNING shard, token"
            )),
            release: sql(format!("{free} WHERE shard = ANY($1) AND instance = $2")),
            leave: sql(format!(
                "WITH freed AS ({free} WHERE instance = $1) DELETE FROM {relays} WHERE instance = $1"
            )),
        }
    }
}

impl Store<'_> {
    /// Says that this relay is alive, and returns how many shards are its fair share.
    pub async fn announce(&mut self) -> sqlx::Result<usize> {
        let (others, before, has_archive): (i64, i64, bool) =
            sqlx::query_as(self.lease_sql.announce.clone())
                .bind(self.config.instance)
                .bind(&self.config.name)
                .bind(self.config.tables.archive.to_string())
                .bind(self.config.lease.as_secs_f64())
                .fetch_one(&mut self.connection)
                .await?;
        self.has_archive = has_archive;
        let (relays, rank) = (others as usize + 1, before as usize);
        Ok(SHARDS / relays + usize::from(rank < SHARDS % relays))
    }

    pub async fn renew(&mut self, leases: &Leases) -> Result<(), Interruption> {
        let renewed = sqlx::query(self.lease_sql.renew.clone())
            .bind(&leases.shards)
            .bind(&leases.tokens)
            .bind(self.config.instance)
            .bind(self.config.lease.as_secs_f64())
            .execute(&mut self.connection)
            .await?;
        let has_all = renewed.rows_affected() == leases.shards.len() as u64;
        if has_all { Ok(()) } else { Err(Interruption::LeaseLost) }
    }

    /// Takes up to `count` shards besides `held`, and returns each with its new token.
    pub async fn claim(&mut self, held: &[i64], count: usize) -> sqlx::Result<Vec<(i64, i64)>> {
        sqlx::query_as(self.lease_sql.claim.clone())
            .bind(self.config.instance)
            .bind(&self.config.name)
            .bind(held)
            .bind(self.config.lease.as_secs_f64())
            .bind(count as i64)
            .fetch_all(&mut self.connection)
            .await
    }

    pub async fn release(&mut self, shards: &[i64]) -> sqlx::Result<()> {
        let release = sqlx::query(self.lease_sql.release.clone());
        release.bind(shards).bind(self.config.instance).execute(&mut self.connection).await?;
        Ok(())
    }

    /// Gives up every lease and disconnects.
    pub async fn leave(mut self) -> sqlx::Result<()> {
        // Waiting for the disk here also makes every earlier commit durable.
        sqlx::query("RESET synchronous_commit").execute(&mut self.connection).await?;
        let leave = sqlx::query(self.lease_sql.leave.clone());
        leave.bind(self.config.instance).execute(&mut self.connection).await?;
        self.connection.close().await
    }
}
