//! Erasing from a consumer's tables. The ids of handled events stay, so none is applied again.

use anyhow::Result;
use outbox_contracts::Table;
use outbox_tables::content::{self, Holds};
use outbox_tables::{InboxTables, Names, companion, literal, sql};
use serde_json::json;
use sqlx::{PgConnection, Row};

use super::numbers::Numbers;
use super::{Erase, Erased, Found, with_copies};
use crate::database::require_inbox_format;
use crate::repair::inbox::call_repair;
use crate::repair::{MessageId, Selection};

impl Erase<'_> {
    pub(super) async fn inbox(
        &self,
        tx: &mut PgConnection,
        inbox: &Table,
        numbers: &Numbers,
    ) -> Result<Found> {
        require_inbox_format(tx, inbox).await?;
        let (names, mut found) = (self.inbox_names(inbox, numbers), Found::default());
        self.change(tx, sql!(names, "inbox.sql", "lock_key")).await?;
        self.change(tx, sql!(names, "inbox.sql", "remember_those_without_id")).await?;
        let mut selection = self.selection.clone();
        for known in content::INBOX {
            let table = known.table(inbox);
            let is_unknown = sql!(names, "inbox.sql", "is_unknown");
            let (doubtful, is_unknown) = match known.holds {
                Holds::Messages => {
                    // Their ids lead to the audit's rows that record no key.
                    selection.ids = self.parked(tx, inbox, &names, &mut found).await?;
                    (sql!(names, "inbox.sql", "doubtful_messages"), is_unknown)
                }
                Holds::Audit(copies) => {
                    let in_audit = sql!(names, "inbox.sql", "in_audit");
                    let names = with_copies(&names, copies).with("in_audit", in_audit);
                    let look = sql!(names, "inbox.sql", "copies");
                    let statements = (look, sql!(names, "inbox.sql", "empty_copies"));
                    let emptied = self.look_or_change(tx, &selection, &table, statements).await?;
                    found.rows.extend(emptied);
                    let doubtful = sql!(names, "inbox.sql", "doubtful_copies");
                    (doubtful, format!("{is_unknown} AND {}", copies.are_there()))
                }
                _ => continue,
            };
            self.list_doubtful(tx, &table, doubtful, &mut found).await?;
            self.count_unknown(tx, &table, &is_unknown, &mut found).await?;
        }
        self.change(tx, sql!(names, "inbox.sql", "record_key")).await?;
        self.change(tx, sql!(names, "inbox.sql", "wake_key")).await?;
        Ok(found)
    }

    /// Erases the key's parked messages, but for the later ones, and returns their ids.
    async fn parked(
        &self,
        tx: &mut PgConnection,
        inbox: &Table,
        names: &Names,
        found: &mut Found,
    ) -> Result<Vec<MessageId>> {
        let (table, mut ids) = (InboxTables::of(inbox).parked, Vec::<(String, i64)>::new());
        let parked = self.selection.query(sql!(names, "inbox.sql", "parked"));
        for row in parked.fetch_all(&mut *tx).await? {
            if row.try_get("is_later")? {
                found.spared += 1;
            } else {
                ids.push((row.try_get("consumer_id")?, row.try_get("number")?));
                found.rows.push(Erased::read(&table, &row)?);
            }
        }
        if let Some(note) = &self.repair.note {
            let ids = ids.iter().map(|(consumer, id)| (consumer.as_str(), *id));
            call_repair(tx, inbox, (self.repair.action, note), json!({}), ids).await?;
        }
        Ok(ids.into_iter().map(|(_, id)| MessageId::Parked(id)).collect())
    }

    fn inbox_names(&self, inbox: &Table, numbers: &Numbers) -> Names {
        let (topics, aggregate) = (&self.declaration.topics, self.aggregate());
        let own = topics.name(aggregate);
        let known = self.contracts.iter().map(|it| it.meta.aggregate.as_str()).chain([aggregate]);
        // A topic that several aggregates share shows nothing.
        let own_topic =
            topics.aggregate_of(&own, known).map_or("NULL".to_owned(), |_| literal(&own));
        let others =
            topics.overrides().map(|(_, topic)| topic).chain([topics.pattern("{aggregate}")]);
        let names = Selection::add_parameters(Names::of_inbox(inbox))
            .with("lock", companion(inbox, "lock"))
            .with("wake", companion(inbox, "wake"))
            .with("stand_in", companion(inbox, "stand_in"))
            .with("takes_unknown", self.takes_unknown)
            .with("numbers", numbers)
            .with("last_number", numbers.known.last().copied().unwrap_or(i64::MAX))
            .with("own_topic", own_topic)
            .with("type_placeholder", literal("{type}"))
            .with("like_own_topic", like(&own))
            .with("topics", others.map(|topic| like(&topic)).collect::<Vec<_>>().join(", "));
        ["has_key", "may_be_of_key", "is_of_key", "is_later"].into_iter().fold(
            names,
            |names, name| {
                let condition = names.fill(sql::statement(include_str!("inbox.sql"), name), &[]);
                names.with(name, condition)
            },
        )
    }
}

/// The `LIKE` pattern of a topic that may have placeholders.
fn like(topic: &str) -> String {
    let escaped = topic.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_");
    literal(&escaped.replace("{aggregate}", "%").replace("{type}", "%"))
}
