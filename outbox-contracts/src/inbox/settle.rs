//! Taking a message to its outcome, and then the parked messages that may follow it.

use outbox_tables::{copies, with_causes};

use super::outcome::{Refusal, Result};
use super::pools::Pool;
use super::protocol::{Answer, Limits, Verdict};
use super::transaction::Work;
use super::{Dispatcher, HandlerError, InboxError, Message, Outcome, ParkedMessage, Reason};

/// The most parked messages that one call tries. The rest stay marked as due.
pub const RELEASE_STEP: usize = 100;

/// How one try treats a message that it cannot apply.
#[derive(Clone, Copy, Default)]
pub struct Attempt {
    pub limits: Limits,
    pub stop_on_unhandled: bool,
    /// The audit's reason, if settling the message is a repair.
    pub audit: Option<&'static str>,
    /// The `request` of the parked row, if the message was taken from one.
    pub request: Option<i64>,
}

/// What was committed for one message.
pub struct Settled<E> {
    pub outcome: Outcome,
    /// Its handler failed, and it has attempts left.
    pub failure: Option<InboxError<E>>,
    pub next: Option<ParkedMessage>,
}

impl<P: Pool> Dispatcher<P> {
    /// Settles `message`, and up to [`RELEASE_STEP`] parked messages of its key.
    pub(super) async fn settle(
        &self,
        message: &Message,
        attempt: Attempt,
    ) -> Result<Outcome, P::Error> {
        self.start().await?;
        let mut settled = self.settle_one(message, attempt).await?;
        let (mut outcome, mut failure) = (settled.outcome, settled.failure);
        let is_copy = |id| message.id.is_some_and(|own| copies::all_ids(own).contains(&id));
        for _ in 0..RELEASE_STEP {
            let Some(next) = settled.next else { break };
            settled = self.settle_parked(&next, attempt.limits, None).await?;
            // Another version of the change may be applied in its place.
            if next.message.id.is_some_and(is_copy) {
                outcome = settled.outcome;
            }
            failure = failure.or(settled.failure);
        }
        failure.map_or(Ok(outcome), Err)
    }

    pub(super) async fn settle_parked(
        &self,
        parked: &ParkedMessage,
        limits: Limits,
        audit: Option<&'static str>,
    ) -> Result<Settled<P::Error>, P::Error> {
        let attempt = Attempt { limits, audit, request: parked.request, stop_on_unhandled: false };
        self.settle_one(&parked.message, attempt).await
    }

    async fn settle_one(
        &self,
        message: &Message,
        attempt: Attempt,
    ) -> Result<Settled<P::Error>, P::Error> {
        let (mut reading, jobs) = self.routes.read(message);
        (reading.audit, reading.request) = (attempt.audit, attempt.request);
        // A consumer that stopped at a wait would never read the message that ends it.
        let stops = |refusal: &Refusal| attempt.stop_on_unhandled && !refusal.reason.is_a_wait();
        let park =
            |refusal: &Refusal| self.inbox.park_call(&reading, message, refusal, attempt.limits);
        let park_as_told =
            |answer: &Answer| Some(answer.refusal()).filter(|it| !stops(it)).as_ref().map(park);
        let mut jobs = Some(jobs);
        // A job owns its event, so a second start decodes the message again.
        let work = || Work {
            jobs: jobs.take().unwrap_or_else(|| self.routes.read(message).1),
            park: &park_as_told,
        };
        let claim = self.inbox.claim_call(&self.claim_sql, &reading);

        let (answer, cause) = match self.transact(&claim, work).await? {
            Ok(answer) => (answer, None),
            Err(HandlerError { source, rejected }) => {
                let reason = if rejected { Reason::Rejected } else { Reason::Failed };
                let refusal = Refusal::new(reason, with_causes(&*source));
                if rejected && stops(&refusal) {
                    return Err(refusal.into());
                }
                let answer = self.call(&park(&refusal)).await?;
                if answer.outcome == Verdict::Parked && stops(&refusal) {
                    return Err(refusal.into());
                }
                (answer, Some(source))
            }
        };
        let outcome = match answer.outcome {
            Verdict::Apply => Outcome::Applied,
            Verdict::Stale => Outcome::Stale,
            Verdict::Ignored => Outcome::Ignored,
            Verdict::Duplicate => Outcome::Duplicate,
            Verdict::Parked | Verdict::Retry => Outcome::Parked(answer.refusal().reason),
            Verdict::Full => return Err(InboxError::Full { table: self.inbox.table().clone() }),
            _ => return Err(answer.refusal().into()),
        };
        self.log(message, outcome);
        let event_id = message.id.unwrap_or_default();
        let failure = cause.filter(|_| answer.outcome == Verdict::Retry);
        let failure = failure.map(|source| InboxError::Handler { event_id, source });
        Ok(Settled { outcome, failure, next: answer.next })
    }

    fn log(&self, message: &Message, outcome: Outcome) {
        match outcome {
            // The detail can quote the payload, so it stays out of the log.
            Outcome::Parked(reason) if !reason.is_a_wait() => tracing::warn!(
                consumer = self.inbox.consumer_id(),
                event_id = message.id.map(tracing::field::display),
                origin = message.origin(),
                %reason,
                "parked a message",
            ),
            _ => tracing::debug!(origin = message.origin(), ?outcome, "settled a message"),
        }
    }
}
