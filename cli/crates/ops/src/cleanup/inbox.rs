//! Forgetting handled events, once none of them can arrive again.

use anyhow::{Result, ensure};
use humantime::format_duration;
use outbox_contracts::Table;
use outbox_tables::InboxTables;
use outbox_tables::content::INBOX_AUDIT;
use sqlx::PgConnection;

use super::{Cleanup, Swept, cutoff};
use crate::database::{self, exists, require_inbox_format};

impl Cleanup<'_> {
    /// Also forgets the position of each key that has been quiet for as long. Parked messages stay.
    pub async fn inbox(&self, db: &mut PgConnection, inbox: &Table) -> Result<Vec<Swept>> {
        let retention = self.older_than.unwrap_or(self.settings.inbox_retention);
        ensure!(
            retention >= self.settings.replay_window,
            "an inbox retention of {} is shorter than the replay window of {}, so an event that \
             arrived again would take effect twice; keep rows longer, or lower [cleanup] \
             replay-window if no event can return that late",
            format_duration(retention),
            format_duration(self.settings.replay_window),
        );
        let mut tx = database::begin(db).await?;
        let has_inbox = exists(&mut tx, inbox).await?;
        ensure!(has_inbox, "there is no table {inbox}; run `outbox-contracts migrate --inbox`");
        require_inbox_format(&mut tx, inbox).await?;
        let cutoff = cutoff(&mut tx, retention).await?;
        tx.commit().await?;
        if !self.dry_run {
            self.forget_positions(db, inbox, cutoff).await?;
        }
        let mut swept = vec![self.delete_old(db, inbox, "processed_at", cutoff).await?];
        swept.extend(self.empty_audit(db, &InboxTables::of(inbox).audit, INBOX_AUDIT).await?);
        Ok(swept)
    }
}
