//! Retrying, discarding and resending. `outbox_tables::relay` has the rules that these keep to.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, bail};
use outbox_tables::repair::AuditNote;
use outbox_tables::{RelayTables, sql};
use sqlx::{FromRow, PgConnection};
use uuid::Uuid;

use super::show::EventState;
use super::{Event, Tables, require_archive};
use crate::repair::{Action, Change, Listing, MessageId, Repair, Selection};
use crate::text;

/// How long ago an event can first have arrived.
#[derive(FromRow)]
struct Age {
    id: Uuid,
    seconds: f64,
}

impl Tables<'_> {
    /// Makes a change to all of the selected events or none:
    ///
    /// - A retry gives quarantined events new tries. Their ids, payloads and places stay.
    /// - A discard removes them, and keeps a copy in the audit.
    /// - A resend copies archived events back into the outbox, with their ids, in their first order.
    pub async fn change(
        mut self,
        selection: &Selection,
        repair: &Repair,
        replay_window: Option<Duration>,
    ) -> Result<Change<Event>> {
        let (action, content) = (repair.action, self.names.fill("{content}", &[]));
        let copied = if action == Action::Discard { &content } else { "type" };
        let audit = sql!(self.names, "change.sql", "write_audit", copied = copied);
        let archived = sql!(self.names, "change.sql", "archived");
        let resendable = sql!(self.names, "change.sql", "resendable", archived = archived);
        let names = self.names.with("write_audit", audit).with("archived", archived);
        self.names = names.with("resendable", resendable);

        let (chosen, change) = if action == Action::Resend {
            let chosen = self.choose_archived(selection, replay_window).await?;
            (chosen, (selection.clone(), sql!(self.names, "change.sql", "resend")))
        } else {
            let chosen = self.choose_quarantined(selection, repair).await?;
            let discards = action == Action::Discard;
            let oldest = sql!(self.names, "change.sql", "oldest_released", discards = discards);
            require_within(
                replay_window,
                only(&chosen).fetch(&mut self.tx, oldest).await?.first(),
            )?;
            let sql = match action {
                Action::Discard => sql!(self.names, "change.sql", "discard"),
                _ => sql!(self.names, "change.sql", "retry"),
            };
            let change = (only(&chosen), sql);
            (chosen.into(), change)
        };
        let apply = async |tx: &mut PgConnection, note: &AuditNote, chosen| {
            let (of, sql) = change;
            if action == Action::Resend {
                of.query(sql!(self.names, "change.sql", "keep_erase_out"))
                    .execute(&mut *tx)
                    .await?;
            }
            let rows = of.change(sql, action, note).fetch_all(tx).await?;
            // Nothing locks what is resent, so another operator may have been first.
            if action == Action::Resend { Listing::read(&rows) } else { Ok(chosen) }
        };
        repair.carry_out(self.tx, selection, chosen, apply).await
    }

    /// No relay sends from a quarantined aggregate, so while it is locked nothing is in flight.
    pub(super) async fn choose_quarantined(
        &mut self,
        of: &Selection,
        repair: &Repair,
    ) -> Result<Vec<Event>> {
        let choose = match repair.action {
            Action::Discard | Action::Mend => {
                sql!(self.names, "change.sql", "quarantined_or_waiting")
            }
            _ => sql!(self.names, "change.sql", "quarantined_heads"),
        };
        let lock = if repair.note.is_some() { "FOR UPDATE OF blocked" } else { "" };
        let mut events: Vec<Event> = of.fetch(&mut self.tx, format!("{choose} {lock}")).await?;
        if !events.is_empty() {
            // That statement read `held` before it had its locks.
            events = only(&events).fetch(&mut self.tx, choose).await?;
        }
        let found: HashSet<_> = events.iter().map(|event| MessageId::Event(event.id)).collect();
        let Some(&MessageId::Event(id)) = of.ids.iter().find(|id| !found.contains(id)) else {
            return Ok(events);
        };
        let located = self.locate(id).await?;
        let why = match located.map(|located| (located.state, located.behind)) {
            Some((_, Some(head))) => &format!("waits behind {head}; start with that one"),
            Some((EventState::Retrying, _)) => {
                "is not quarantined: the relay is still trying it; wait until it has used its \
                 tries, which count if the sink rejects it (HTTP 422) or other events get through"
            }
            Some((EventState::Pending, _)) => "is not quarantined: it is in the outbox",
            Some((EventState::Delivered, _)) => "was delivered; `replay resend` sends it again",
            Some((EventState::Discarded, _)) => "was discarded; `replay show` prints its payload",
            Some((EventState::Erased, _)) => "was erased",
            Some(_) => "is outside the selection, or has just changed",
            None => "is not in quarantine; see `replay list`",
        };
        bail!("nothing was changed, because the event {id} {why}")
    }

    async fn choose_archived(
        &mut self,
        selection: &Selection,
        replay_window: Option<Duration>,
    ) -> Result<Listing<Event>> {
        let Self { tx, names, declaration, has_copies } = self;
        if !*has_copies {
            require_archive(tx, &RelayTables::of(&declaration.outbox)).await?;
        }
        let oldest = selection.fetch(tx, sql!(names, "change.sql", "first_archived")).await?;
        require_within(replay_window, oldest.first())?;
        let missing = sql!(names, "change.sql", "not_archived");
        if let Some((id,)) = selection.fetch::<(Uuid,)>(tx, missing).await?.pop() {
            bail!("nothing was resent, because {id} is not among the archived events selected");
        }
        selection.list(tx, sql!(names, "change.sql", "list_resendable")).await
    }
}

fn only(events: &[Event]) -> Selection {
    Selection::of_events(events.iter().map(|event| event.id))
}

/// Inboxes remember an event for `replay_window`. An older one could take effect twice.
fn require_within(replay_window: Option<Duration>, oldest: Option<&Age>) -> Result<()> {
    match (replay_window, oldest) {
        (Some(window), Some(Age { id, seconds })) if *seconds > window.as_secs_f64() => bail!(
            "nothing was changed, because {id} would be sent, and may have arrived {} ago, outside \
             the replay window of {}, so an inbox may have forgotten it; narrow the selection, or \
             accept repeated effects with --beyond-replay-window",
            text::duration(*seconds),
            text::duration(window.as_secs_f64())
        ),
        _ => Ok(()),
    }
}
