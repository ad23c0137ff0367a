//! The inbox's tables, and the functions through which consumers in every language use them.

pub mod protocol;

use outbox_declaration::{Table, companion, quote_identifier};

use crate::{Format, Names, ddl, sql};

/// The layout of `inbox/tables.sql`, to which [`migrations`] lead.
pub const INBOX_FORMAT: Format = Format { what: "the inbox's tables", current: 3 };

/// The names of an inbox's companion tables.
#[derive(Clone, Debug)]
pub struct InboxTables {
    pub inbox: Table,
    pub parked: Table,
    pub consumers: Table,
    pub audit: Table,
    pub format: Table,
}

impl InboxTables {
    pub fn of(inbox: &Table) -> Self {
        Self {
            inbox: inbox.clone(),
            parked: companion(inbox, "parked"),
            consumers: companion(inbox, "consumers"),
            audit: companion(inbox, "audit"),
            format: companion(inbox, "format"),
        }
    }
}

/// The SQL that creates the inbox `table`, and the tables and functions whose names begin with
/// `<table>_`, or brings them up to date. It can be run again, and its schema must exist.
pub fn setup_sql(table: &Table) -> String {
    migrations(table).concat() + &tables_sql(table) + &protocol::install_sql(table)
}

/// The SQL that creates whichever tables of the current format are missing.
pub fn tables_sql(inbox: &Table) -> String {
    let names = Names::of_inbox(inbox);
    let tables = ddl::script(&names, inbox, include_str!("inbox/tables.sql"));
    format!("{}\n{tables}\n", INBOX_FORMAT.record_sql(&names))
}

/// Every migration, oldest first. [`protocol::install_sql`] must follow the last.
pub fn migrations(inbox: &Table) -> Vec<String> {
    let index = |suffix| quote_identifier(companion(inbox, suffix).name());
    let indexes = [
        "parked_line_idx",
        "parked_turn_idx",
        "parked_late_idx",
        "parked_due_idx",
        "parked_type_idx",
        "audit_gap_idx",
    ];
    let names = Names::of_inbox(inbox).with("retries", index("parked_retries"));
    let names = indexes.into_iter().fold(names, |names, it| names.with(it, index(it)));
    let old = ["parked_wait_idx", "parked_retries"].map(|it| companion(inbox, it).to_string());
    vec![
        sql!(names, "inbox/migrations/2_audit_and_retries.sql"),
        sql!(names, "inbox/migrations/3_lines.sql", old_indexes = old.join(", ")),
    ]
}
