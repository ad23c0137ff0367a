//! Scheduled events: `<outbox>_scheduled`, and the function that moves them when they are due.
//!
//! The table has the columns in which `held` keeps an event. Neither delivery reads it, so an event
//! there holds nothing up. It moves by an ordinary insert, which gives it its place in commit order.
//!
//! Deleting a row cancels its event. The mover locks a row before it takes it, and passes no earlier
//! row of the same key. So whoever deletes the first copy of a change still finds all the others.

use outbox_declaration::{Columns, Table};

use crate::{Names, SqlColumns, sql};

/// Where [`figures_sql`] stops counting.
pub const MOST_COUNTED: i64 = 1000;

/// The SQL that creates the table unless it is there, and renews the function. It blocks no writer.
pub fn setup_sql(outbox: &Table, columns: &Columns, delete_after_insert: bool) -> String {
    let names = Names::of_events(outbox, columns);
    let delete = |unless: &str| match delete_after_insert {
        true => {
            format!(
                "\n{};",
                sql!(names, "schedule/parts.sql", "delete_after_insert", unless = unless)
            )
        }
        false => String::new(),
    };
    sql!(
        names,
        "schedule/table.sql",
        delete = delete(""),
        // A row whose headers Debezium drops stays, for `status` to find.
        delete_unless_extra = delete(" AND extra_headers IS NULL"),
    )
}

/// The statement that schedules the rows of `select`, in their order. Each has a `timestamptz`, then
/// the id, aggregate, key, type, payload and declared headers of an outbox's row, and last the
/// other headers as `jsonb`.
pub fn insert_sql(outbox: &Table, columns: &Columns, select: &str) -> String {
    let time_column =
        SqlColumns::of(columns).created_at.unwrap_or_else(|| r#""unused time""#.into());
    let names = Names::of_events(outbox, columns).with("time_column", time_column);
    sql!(names, "schedule/parts.sql", "insert", select = select)
}

/// Selects one row: how many events are scheduled, and how many are due, overdue or refused.
/// Turn sequential and bitmap scans off, and it costs the same however many there are.
pub fn figures_sql(outbox: &Table) -> String {
    let names = Names::of_outbox(outbox, &Columns::default());
    sql!(names, "schedule/parts.sql", "figures", most = MOST_COUNTED)
}
