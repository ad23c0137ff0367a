//! Erasing from a producer's tables. `outbox_tables::relay` has the rules that this keeps to.

use anyhow::Result;
use outbox_contracts::{Columns, Delivery, Table};
use outbox_tables::content::{self, Holds};
use outbox_tables::{Names, RelayTables, companion, sql};
use sqlx::PgConnection;

use super::{Erase, Found, count_unkeyed, with_copies};
use crate::database::{self, exists};
use crate::repair::Selection;
use crate::repair::replay::require_audit;
use crate::setup::debezium::Coverage;
use crate::setup::delivery;
use crate::text;

impl Erase<'_> {
    pub(super) async fn outbox(&self, tx: &mut PgConnection, outbox: &Table) -> Result<Found> {
        require_audit(tx, &RelayTables::of(outbox)).await?;
        let (names, mut found) = (self.names(outbox), Found::default());
        self.change(tx, sql!(names, "outbox.sql", "keep_resends_out")).await?;
        for known in content::OUTBOX {
            let table = known.table(outbox);
            if !exists(tx, &table).await? {
                continue;
            }
            let names = names.clone().with("table", &table);
            let statements = match known.holds {
                Holds::Outbox => {
                    let state = self.state_in(tx, outbox).await?;
                    let columns = sql!(names, "outbox.sql", "outbox_columns", state = state);
                    deletion(&names, &columns, &sql!(names, "outbox.sql", "in_outbox"))
                }
                Holds::Events(state) => {
                    let columns = sql!(names, "outbox.sql", "event_columns", state = state);
                    deletion(&names, &columns, &names.fill("{in_aggregate}", &[]))
                }
                Holds::Errors => {
                    self.change(tx, sql!(names, "outbox.sql", "lock_key")).await?;
                    self.change(tx, sql!(names, "outbox.sql", "unblock")).await?;
                    continue;
                }
                Holds::Audit(copies) => {
                    let names = with_copies(&names, copies);
                    (sql!(names, "outbox.sql", "copies"), sql!(names, "outbox.sql", "empty_copies"))
                }
                Holds::CapturedRows | Holds::Messages | Holds::Unkeyed(..) | Holds::Nothing => {
                    continue;
                }
            };
            found.rows.extend(self.look_or_change(tx, self.selection, &table, statements).await?);
        }
        self.change(tx, sql!(names, "outbox.sql", "record_key")).await?;

        count_unkeyed(tx, content::OUTBOX, outbox, &mut found).await?;
        let adopted = companion(outbox, "delivered");
        if exists(tx, &adopted).await? {
            let table = text::table_name(&adopted);
            found
                .beyond_reach
                .push(format!("{table}, which `migrate` filled and is yours to drop"));
        }
        let captures = companion(outbox, "captures");
        if exists(tx, &captures).await? {
            let sources = format!("SELECT source FROM {captures} ORDER BY source");
            for (source,) in self.selection.fetch::<(String,)>(tx, sources).await? {
                found.beyond_reach.push(format!("{source}, which is captured and is your own"));
            }
        }
        Ok(found)
    }

    pub(super) async fn captured(&self, tx: &mut PgConnection, outbox: &Table) -> Result<Found> {
        require_audit(tx, &RelayTables::of(outbox)).await?;
        let (table, mut found) = (companion(outbox, "unmapped"), Found::default());
        let names = self.names(outbox).with("table", &table);
        let names = names.with("takes_unknown", self.takes_unknown);
        let in_captured = sql!(names, "outbox.sql", "in_captured");
        let columns = sql!("outbox.sql", "captured_columns");
        let statements =
            deletion(&names, columns, &format!("{in_captured} AND state <> 'unmarked'"));
        found.rows = self.look_or_change(tx, self.selection, &table, statements).await?;

        let names = names.with("in_captured", in_captured);
        let names = names.with("unmarked_columns", sql!("outbox.sql", "unmarked_columns"));
        let statements =
            (sql!(names, "outbox.sql", "unmarked"), sql!(names, "outbox.sql", "empty_unmarked"));
        let unmarked = self.look_or_change(tx, self.selection, &table, statements).await?;
        if !unmarked.is_empty() {
            found.to_do.push(
                "A captured table has rows of this key that still look pending. Mark or delete \
                 them yourself, then `capture discard` their `unmarked` entries."
                    .to_owned(),
            );
        }
        found.rows.extend(unmarked);
        let doubtful = sql!(names, "outbox.sql", "doubtful_captured");
        self.list_doubtful(tx, &table, doubtful, &mut found).await?;
        self.count_unknown(tx, &table, "key IS NULL", &mut found).await?;
        Ok(found)
    }

    /// Another service's outbox is taken to have the default columns.
    fn names(&self, outbox: &Table) -> Names {
        let (declared, default) = (self.declaration, Columns::default());
        let columns = if *outbox == declared.outbox { &declared.columns } else { &default };
        Selection::add_parameters(Names::of_outbox(outbox, columns))
    }

    /// The SQL for the state of a row in the outbox itself.
    async fn state_in(&self, tx: &mut PgConnection, outbox: &Table) -> Result<String> {
        let is_declared = *outbox == self.declaration.outbox;
        let delivery = match is_declared {
            true => Some(delivery::resolve(tx, self.declaration, self.debezium).await?),
            false => delivery::recorded(tx, outbox, self.debezium).await?,
        };
        if delivery == Some(Delivery::Polling) {
            return Ok("'unsent'".to_owned());
        }
        if !is_declared {
            return Ok("'unconfirmed'".to_owned());
        }
        let stream = self.debezium.stream(self.declaration, &database::name(tx).await?)?;
        let [covered, confirmed] = Coverage::conditions(tx, &stream).await?;
        Ok(format!("CASE WHEN {covered} AND {confirmed} THEN 'delivered' ELSE 'unconfirmed' END"))
    }
}

/// The dry run's statement, and the real one.
fn deletion(names: &Names, columns: &str, condition: &str) -> (String, String) {
    let names = names.clone().with("columns", columns).with("condition", condition);
    (sql!(names, "outbox.sql", "look"), sql!(names, "outbox.sql", "delete"))
}
