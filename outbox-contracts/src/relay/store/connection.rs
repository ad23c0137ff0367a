//! The relay's connection, which may go through a pooler in transaction mode.
//!
//! There, each transaction can land on another server connection, and the application gets that
//! connection next. So all work is done in transactions, with local settings and unnamed statements.

use std::sync::Arc;
use std::time::Duration;

use sqlx::postgres::{PgArguments, PgConnectOptions};
use sqlx::query::Query;
use sqlx::{
    AssertSqlSafe, Connection as _, PgConnection, PgTransaction, Postgres, SqlSafeStr, SqlStr,
};
use tokio::time::Instant;

const LONGEST_LEASE: Duration = Duration::from_secs(24 * 60 * 60);
/// A longer wait for a lock is reported as trouble, and begun again.
const LONGEST_LOCK_WAIT: Duration = Duration::from_secs(3);

/// A statement may take a third of the lease, so that none outlasts it. One that needs more, as
/// a read over millions of dead rows does, is tried again under a longer lease.
pub struct Connection {
    connection: PgConnection,
    usual_lease: Duration,
    lease: Duration,
    /// When a transaction last took too long for the usual lease.
    last_slow: Instant,
    /// Without this, a policy that hides rows is an error, and not an empty outbox.
    pub accepts_row_security: bool,
}

impl Connection {
    pub async fn open(options: &PgConnectOptions, lease: Duration) -> sqlx::Result<Self> {
        // PgBouncer refuses this start-up parameter, and no float is read as text.
        let options = options.clone().extra_float_digits(None);
        Ok(Self {
            connection: PgConnection::connect_with(&options).await?,
            usual_lease: lease,
            lease,
            last_slow: Instant::now(),
            accepts_row_security: false,
        })
    }

    pub fn lease(&self) -> Duration {
        self.lease
    }

    pub fn lengthen_lease(&mut self) {
        self.lease = (self.lease * 4).min(LONGEST_LEASE);
        self.last_slow = Instant::now();
    }

    /// Goes back to the usual lease once nothing has needed the longer one for its whole length.
    pub fn shorten_lease_if_unneeded(&mut self) {
        if self.last_slow.elapsed() > self.lease {
            self.lease = self.usual_lease;
        }
    }

    pub async fn begin(&mut self) -> sqlx::Result<Transaction<'_>> {
        let millis = |duration: Duration| duration.as_millis();
        // A commit that a crash undoes only makes an event go out again, so none waits for the
        // disk. The idle timeout frees the locks of a relay that hangs inside a transaction.
        let begin = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED;
             SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
             SET LOCAL enable_sort = off; SET LOCAL enable_tidscan = on; SET LOCAL jit = off;
             SET LOCAL max_parallel_workers_per_gather = 0;
             SET LOCAL plan_cache_mode = force_generic_plan;
             SET LOCAL synchronous_commit = off; SET LOCAL row_security = {};
             SET LOCAL statement_timeout = {}; SET LOCAL lock_timeout = {};
             SET LOCAL idle_in_transaction_session_timeout = {}",
            self.accepts_row_security,
            millis(self.lease / 3),
            millis((self.usual_lease / 4).min(LONGEST_LOCK_WAIT)),
            millis(self.lease),
        );
        let slow_after = Instant::now() + self.usual_lease / 4;
        let inner = self.connection.begin_with(AssertSqlSafe(begin)).await?;
        Ok(Transaction { inner, slow_after, last_slow: &mut self.last_slow })
    }

    pub async fn close(self) -> sqlx::Result<()> {
        self.connection.close().await
    }
}

/// Rolled back on drop.
pub struct Transaction<'c> {
    inner: PgTransaction<'c>,
    slow_after: Instant,
    last_slow: &'c mut Instant,
}

impl Transaction<'_> {
    pub fn executor(&mut self) -> &mut PgConnection {
        &mut self.inner
    }

    /// Runs statements that have no parameters, in one round trip.
    pub async fn run(&mut self, statements: impl SqlSafeStr) -> sqlx::Result<()> {
        sqlx::raw_sql(statements).execute(self.executor()).await.map(drop)
    }

    pub async fn commit(self) -> sqlx::Result<()> {
        self.inner.commit().await?;
        if Instant::now() > self.slow_after {
            *self.last_slow = Instant::now();
        }
        Ok(())
    }
}

/// Quoted names and constants are the only text that is spliced into a statement.
pub fn sql(text: String) -> SqlStr {
    AssertSqlSafe(Arc::<str>::from(text)).into_sql_str()
}

/// A statement that is not kept on the server.
pub fn query<'q>(statement: &SqlStr) -> Query<'q, Postgres, PgArguments> {
    sqlx::query(statement.clone()).persistent(false)
}
