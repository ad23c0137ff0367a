//! One transaction on any client: a call of the protocol, and what its answer asks for.

use std::error::Error;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use outbox_tables::{Format, INBOX_FORMAT, InboxTables, literal};

use super::handler::{BoxError, panic_text};
use super::outcome::Result;
use super::pools::{Open, Pool};
use super::protocol::{Answer, Verdict};
use super::{Dispatcher, HandlerError, InboxError};
use crate::Statement;

/// How often a transaction starts again, for a rival or on another connection, before that is an error.
const MAX_STARTS: u32 = 30;

/// Fails if a handler hid a failed statement, after which COMMIT would roll back and report success.
/// It also checks deferred constraints, so that a COMMIT which fails is never the message's fault.
const CHECK_WORK: &str = "SET CONSTRAINTS ALL IMMEDIATE";

/// Every pool drops a connection that is dead. Behind a pooler, this ends the pooler's own.
const END_SESSION: &str = "SELECT pg_terminate_backend(pg_backend_pid())";

/// What a transaction does after its first call.
pub struct Work<'a, P: Pool> {
    /// The handlers, for the answer `apply`.
    pub jobs: Vec<P::Job>,
    /// Gives the call for the answer `park`. With none, that answer is committed as it is.
    pub park: &'a (dyn Fn(&Answer) -> Option<Statement<'static>> + Sync),
}

/// Why nothing was committed.
pub enum Failure<E> {
    Inbox(InboxError<E>),
    Handler(HandlerError),
    /// No fault of the message, and likely to pass at once.
    StartAgain(BoxError),
    /// The inbox's functions may be missing, or of another format.
    Call(E),
}

impl<P: Pool> Dispatcher<P> {
    /// Runs one call that has no handler.
    pub(super) async fn call(&self, call: &Statement<'_>) -> Result<Answer, P::Error> {
        let answer = self.transact(call, || Work { jobs: Vec::new(), park: &|_| None }).await?;
        answer.map_err(|error| self.unavailable(error.source))
    }

    /// Runs `call` and the work. The inner error is that of a handler.
    pub(super) async fn transact<'a>(
        &self,
        call: &Statement<'_>,
        mut work: impl FnMut() -> Work<'a, P> + Send,
    ) -> Result<std::result::Result<Answer, HandlerError>, P::Error> {
        let mut starts = 1_u32;
        loop {
            match self.try_once(call, work()).await {
                Ok(answer) => return Ok(Ok(answer)),
                Err(Failure::Handler(error)) => return Ok(Err(error)),
                Err(Failure::StartAgain(_)) if starts < MAX_STARTS => {
                    // With no pause, a rival that is a step ahead can win every time.
                    tokio::time::sleep(Duration::from_millis((starts * starts / 4).into())).await;
                    starts += 1;
                }
                Err(Failure::StartAgain(cause)) => return Err(self.unavailable(cause)),
                Err(Failure::Inbox(error)) => return Err(error),
                Err(Failure::Call(source)) => {
                    return Err(match self.check_format().await {
                        Ok(()) | Err(InboxError::Database { .. }) => self.database_error(source),
                        Err(error) => error,
                    });
                }
            }
        }
    }

    async fn try_once(
        &self,
        call: &Statement<'_>,
        work: Work<'_, P>,
    ) -> std::result::Result<Answer, Failure<P::Error>> {
        let connection = self.pool.connect().await;
        let mut connection = connection.map_err(|cause| Failure::Inbox(self.unavailable(cause)))?;
        let mut tx =
            P::begin(&mut connection).await.map_err(|source| self.database_failure(source))?;
        match self.carry_out(&mut tx, call, work).await {
            Ok(answer) => {
                tx.commit().await.map(|()| answer).map_err(|source| self.database_failure(source))
            }
            Err(failure) => Err(match (failure, tx.rollback().await) {
                // The connection was lost under the handler, whose error only says so.
                (Failure::Handler(_), Err(source)) => Failure::Inbox(self.database_error(source)),
                (failure, _) => failure,
            }),
        }
    }

    async fn carry_out(
        &self,
        tx: &mut Open<'_, P>,
        call: &Statement<'_>,
        work: Work<'_, P>,
    ) -> std::result::Result<Answer, Failure<P::Error>> {
        let answer = self.ask(tx, call).await?;
        match answer.outcome {
            Verdict::Park => match (work.park)(&answer) {
                Some(park) => self.ask(tx, &park).await,
                None => Ok(answer),
            },
            Verdict::Apply => {
                for job in work.jobs {
                    let ran = AssertUnwindSafe(async { tx.run(job).await }).catch_unwind().await;
                    let ran = ran.unwrap_or_else(|panic| Err(panic_text(&*panic).into()));
                    ran.map_err(|error| self.handler_failure(error))?;
                }
                let checked = tx.execute(CHECK_WORK).await;
                checked.map_err(|error| self.handler_failure(Uncommittable(error).into()))?;
                Ok(answer)
            }
            _ => Ok(answer),
        }
    }

    async fn ask(
        &self,
        tx: &mut Open<'_, P>,
        call: &Statement<'_>,
    ) -> std::result::Result<Answer, Failure<P::Error>> {
        let answer = tx.select(call).await.map_err(Failure::Call)?;
        let answer: Answer = serde_json::from_str(&answer)
            .map_err(|error| Failure::Inbox(self.unavailable(error.into())))?;
        match answer.outcome {
            Verdict::Conflict => Err(Failure::StartAgain("rival transactions keep winning".into())),
            Verdict::ReadOnly => {
                // This always gives an error, as its connection ends. After a switchover, a new
                // one can write.
                let _ = tx.execute(END_SESSION).await;
                Err(Failure::StartAgain("the database is read-only".into()))
            }
            _ => Ok(answer),
        }
    }

    /// Tells a handler's own failure from one of the database that it only passed on.
    fn handler_failure(&self, error: HandlerError) -> Failure<P::Error> {
        let first: &(dyn Error + 'static) = error.cause();
        let causes = std::iter::successors(Some(first), |&cause| cause.source());
        let state = causes.filter_map(|cause| cause.downcast_ref()).find_map(P::sqlstate);
        match state.as_deref() {
            _ if error.rejected => Failure::Handler(error),
            Some("40001" | "40P01") => Failure::StartAgain(error.source),
            // Read-only, a full disk, no free connection, or a server that stops or starts.
            Some("25006" | "53100" | "53300" | "57P01" | "57P02" | "57P03") => {
                Failure::Inbox(self.unavailable(error.source))
            }
            _ => Failure::Handler(error),
        }
    }

    fn database_failure(&self, source: P::Error) -> Failure<P::Error> {
        match P::sqlstate(&source).as_deref() {
            Some("40001") => Failure::StartAgain(source.into()),
            _ => Failure::Inbox(self.database_error(source)),
        }
    }

    /// Fails unless the inbox has this release's format.
    pub(super) async fn check_format(&self) -> Result<(), P::Error> {
        let format = InboxTables::of(self.inbox.table()).format;
        let select = |sql| Statement::new(format!("SELECT ({sql})::text AS answer"), Vec::new());
        let exists = select(format!("to_regclass({}) IS NOT NULL", literal(&format.to_string())));
        let version = select(format!("coalesce(({}), 0)", Format::query(&format)));

        let mut connection = self.pool.connect().await.map_err(|cause| self.unavailable(cause))?;
        let mut tx =
            P::begin(&mut connection).await.map_err(|source| self.database_error(source))?;
        let exists =
            tx.select(&exists).await.map_err(|source| self.database_error(source))? == "true";
        let found = tx.select(&version).await;
        let _ = tx.rollback().await; // It wrote nothing.
        match found.map(|found| found.parse().unwrap_or(0)) {
            Ok(found) if found == INBOX_FORMAT.current => Ok(()),
            Ok(found) => Err(self.inbox.wrong_format(found)),
            Err(source) if exists => Err(self.database_error(source)),
            Err(source) => Err(InboxError::NotSetUp { table: self.inbox.table().clone(), source }),
        }
    }

    fn database_error(&self, source: P::Error) -> InboxError<P::Error> {
        InboxError::Database { table: self.inbox.table().clone(), source }
    }

    fn unavailable(&self, source: BoxError) -> InboxError<P::Error> {
        InboxError::Unavailable { table: self.inbox.table().clone(), source }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("it returned `Ok`, but one of its statements had failed, or a deferred constraint did")]
struct Uncommittable<E>(#[source] E);
