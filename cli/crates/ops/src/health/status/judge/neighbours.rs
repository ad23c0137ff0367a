//! The alert on events that were written to another outbox, which nothing delivers.

use outbox_diagnostics::Rule;

use crate::health::status::Alert;
use crate::health::status::figures::Figures;
use crate::text;

const IF_IT_IS_NOT_OURS: &str = "if it is another service's, start its relay or connector; if something \
    else delivers it, list it in `ignore-outboxes` under [status]";

pub fn alert(Figures { table, neighbours, .. }: &Figures) -> Option<Alert> {
    let first = neighbours.undelivered.first()?;
    let message = format!(
        "there are events in {}, which no relay or connector delivers",
        text::some_of(&neighbours.undelivered)
    );
    let cause = format!(
        "a build that did not see this outbox.toml may be writing to {} in place of {table}; \
         build it again with the file",
        text::table_name(first)
    );
    let (help, sql) = match &neighbours.move_sql {
        Some(sql) => (format!("{cause}, then move its events with the command below"), sql.clone()),
        None => (cause, format!("TABLE {first} LIMIT 10")),
    };
    let command = text::psql(&sql);
    let mut alert = Alert::new(Rule::UndeliveredOutbox, message, help, command);
    alert.diagnostic.help.push(IF_IT_IS_NOT_OURS.to_owned());
    Some(alert)
}
