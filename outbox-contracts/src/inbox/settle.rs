//! The transactions that take a message to its outcome.
//!
//! Each one claims the event, then locks the aggregate's position, then writes. With that order
//! and one event to a transaction, rival consumers queue up and cannot deadlock in the inbox.

use sqlx::PgTransaction;
use uuid::Uuid;

use super::handler::Job;
use super::outcome::Refusal;
use super::routes::Plan;
use super::sequence::{Place, Turn};
use super::store::{Mark, has_code};
use super::{Dispatcher, HandlerError, InboxError, Message, Outcome, Reason};
use crate::causes::with_causes;

/// How one attempt treats a message that it cannot apply.
#[derive(Clone, Copy)]
pub struct Attempt {
    pub park_unhandled: bool,
    pub park_failure: bool,
    /// Apply it even if it is not its turn.
    pub force: bool,
}

impl Dispatcher {
    /// Settles `message`, and then every parked message that was waiting for it.
    pub(super) async fn settle(
        &self,
        message: &Message,
        attempt: Attempt,
    ) -> Result<Outcome, InboxError> {
        self.check_format().await?;
        let plan = self.routes.plan(message);
        let place = plan.as_ref().ok().and_then(|plan| plan.place.clone());
        let outcome = self.settle_one(message, plan, attempt).await?;

        // Also after a duplicate: its first delivery may have died between two of these commits.
        if let Some(place) = place.filter(Place::is_counted) {
            let attempt = Attempt { park_unhandled: true, force: false, ..attempt };
            while let Some(due) = self.inbox.next_due(&self.pool, &place).await? {
                self.settle_one(&due.message, self.routes.plan(&due.message), attempt).await?;
            }
        }
        Ok(outcome)
    }

    async fn settle_one(
        &self,
        message: &Message,
        plan: Result<Plan, Refusal>,
        attempt: Attempt,
    ) -> Result<Outcome, InboxError> {
        let Plan { event_id, jobs, place } = match plan {
            Ok(plan) => plan,
            Err(refusal) => return self.refuse(message, refusal, attempt).await,
        };
        let (mark, outcome) = if jobs.is_empty() {
            (Mark::Ignored, Outcome::Ignored)
        } else {
            (Mark::Applied, Outcome::Applied)
        };
        let mut tx = self.begin().await?;
        if !self.inbox.claim_as(&mut tx, event_id, mark).await? {
            return self.skip(tx, event_id, Outcome::Duplicate).await;
        }
        if let Some(place) = &place {
            let position = self.inbox.lock_position(&mut tx, place).await?;
            match place.turn(&position, self.join_midstream) {
                Turn::Stale => {
                    self.inbox.mark(&mut tx, event_id, Mark::Stale).await?;
                    return self.skip(tx, event_id, Outcome::Stale).await;
                }
                Turn::Refused(refusal) if !attempt.force => {
                    return self.park(tx, message, refusal, Some(place), attempt).await;
                }
                Turn::Now | Turn::Refused(_) => self.inbox.advance(&mut tx, place).await?,
            }
        }
        let (reason, source) = match self.apply(tx, event_id, jobs).await {
            Ok(()) => return Ok(outcome),
            Err(HandlerError { source, rejected: true }) => (Reason::Rejected, source),
            Err(HandlerError { source, .. }) if attempt.park_failure => (Reason::Failed, source),
            Err(HandlerError { source, .. }) => {
                return Err(InboxError::Handler { event_id, source });
            }
        };
        self.refuse(message, Refusal::new(reason, with_causes(&*source)), attempt).await
    }

    /// Runs the handlers and commits. A failed commit counts as theirs, since a deferred
    /// constraint is only checked there.
    async fn apply(
        &self,
        mut tx: PgTransaction<'static>,
        event_id: Uuid,
        jobs: Vec<Job>,
    ) -> Result<(), HandlerError> {
        const TRANSACTION_ABORTED: &str = "25P02";
        for job in jobs {
            job(&mut tx).await?;
        }
        // This must follow the handlers. If one hid a failed statement, COMMIT would roll back
        // and report success, and the message would be acknowledged with no effect.
        match self.inbox.unpark(&mut tx, event_id).await {
            Err(error) if has_code(&error, TRANSACTION_ABORTED) => {
                Err("it returned `Ok` after one of its statements had failed".into())
            }
            unparked => {
                unparked?;
                Ok(tx.commit().await?)
            }
        }
    }

    async fn skip(
        &self,
        mut tx: PgTransaction<'static>,
        event_id: Uuid,
        outcome: Outcome,
    ) -> Result<Outcome, InboxError> {
        self.inbox.unpark(&mut tx, event_id).await.map_err(self.inbox.failed())?;
        tx.commit().await.map_err(self.inbox.failed())?;
        Ok(outcome)
    }

    /// Parks a message in a new transaction, unless another instance has been able to apply it.
    async fn refuse(
        &self,
        message: &Message,
        refusal: Refusal,
        attempt: Attempt,
    ) -> Result<Outcome, InboxError> {
        let mut tx = self.begin().await?;
        if let Some(event_id) = message.id
            && !self.inbox.claim(&mut tx, event_id).await?
        {
            return self.skip(tx, event_id, Outcome::Duplicate).await;
        }
        self.park(tx, message, refusal, None, attempt).await
    }

    async fn park(
        &self,
        mut tx: PgTransaction<'static>,
        message: &Message,
        refusal: Refusal,
        place: Option<&Place>,
        attempt: Attempt,
    ) -> Result<Outcome, InboxError> {
        let reason = refusal.reason;
        // A consumer that stopped at a gap would never read the message that fills it.
        if !attempt.park_unhandled && reason != Reason::Waiting {
            return Err(InboxError::Unhandled { reason, detail: refusal.detail });
        }
        self.inbox.park(&mut tx, message, &refusal, place).await?;
        tx.commit().await.map_err(self.inbox.failed())?;
        // The detail can quote the payload, so it stays out of the log.
        tracing::warn!(
            consumer = self.inbox.consumer_id(),
            event_id = message.id.map(tracing::field::display),
            origin = message.origin(),
            %reason,
            "parked a message",
        );
        Ok(Outcome::Parked(reason))
    }

    pub(super) async fn begin(&self) -> Result<PgTransaction<'static>, InboxError> {
        self.pool.begin().await.map_err(self.inbox.failed())
    }
}
