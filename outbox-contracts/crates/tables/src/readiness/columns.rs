//! The outbox's columns, against the declaration.
//!
//! The table may be in use by a writer that knows nothing of us. So each fix runs on a table that
//! has rows and keeps that writer working. Where none can, the way out is to capture the table.

use outbox_declaration::{Column, Columns, Delivery, PayloadType, Table, quote_identifier};

use super::FaultKind::{ColumnDefinition, MissingColumn, MissingHeader, Unlogged, WrongType};
use super::Level::{Error, Note, StopsRelay, Warning};
use super::shape::{FoundColumn, Shape, WRITTEN, known_names, sent_names};
use super::{Fault, Subject};

const TEXT: &[&str] = &["character varying", "text"];
const INTEGERS: &[&str] = &["bigint", "integer", "smallint"];
/// What an index can turn into text, and both deliveries print alike.
const KEYS: &[&str] = &["character varying", "text", "uuid", "bigint", "integer", "smallint"];
const PAYLOADS: &[&str] = &["jsonb", "json", "character varying", "text"];
const TIMES: &[&str] = &["timestamp with time zone", "timestamp without time zone"];
const MIN_TEXT_LENGTH: i32 = 255;
const WITHOUT_TIME: &str = "do without: set `created_at = false` under [database.columns]";

pub const CAPTURE: &str = "leave the table as it is, and capture it into an outbox of ours: \
    `outbox-contracts init --table NAME` proposes the mapping";

/// For a table that we did not set up: replaces any fix that could break the team's own writer,
/// such as a new type or `NOT NULL`, with the advice to capture the table.
pub fn remove_breaking_fixes(fault: &mut Fault) {
    let before = fault.fixes.len();
    let can_break = |fix: &String| fix.contains(" USING ") || fix.contains(" NOT NULL;");
    if matches!(fault.level, StopsRelay | Error) {
        fault.fixes.retain(|fix| !can_break(fix));
    }
    if fault.fixes.len() < before {
        fault.fixes.push(CAPTURE.to_owned());
        fault.fixes[0] = fault.fixes[0].trim_start_matches("or ").to_owned();
    }
}

pub fn check(shape: &Shape, subject: Subject<'_>) -> Vec<Fault> {
    let columns = subject.columns;
    let is_polled = subject.delivery == Delivery::Polling;
    let check = Check { shape, table: &shape.table, columns, is_polled };
    let mut faults = Vec::new();
    let created_at = columns.has_created_at().then_some(Column::CreatedAt);
    for column in WRITTEN.into_iter().chain(created_at) {
        let Some(found) = shape.column(columns.name(column)) else {
            faults.push(check.missing(column));
            continue;
        };
        let wrong_type = check.wrong_type(column, found);
        // The fix for NULL needs the right type, but what stops the relay is never left unsaid.
        let is_said = |fault: &Fault| wrong_type.is_none() || fault.level == StopsRelay;
        let nullable = check.nullable(column, found).filter(is_said);
        faults.extend(wrong_type.into_iter().chain(nullable));
    }
    for (header, name) in columns.headers() {
        faults.extend(match shape.column(name) {
            Some(found) => check.header(header, found),
            None => {
                let message =
                    format!("{} has no column {name} for the header {header}", shape.table);
                Some(Fault::new(MissingHeader, StopsRelay, message, subject.migrate()))
            }
        });
    }
    // A missing column may be one of the others under another name, so they are judged after.
    if WRITTEN.iter().all(|column| shape.column(columns.name(*column)).is_some()) {
        let sent = sent_names(columns);
        for found in shape.columns.iter().filter(|found| !sent.contains(&found.name.as_str())) {
            faults.extend(check.left_out(found).or_else(|| check.unsent(found)));
        }
    }
    faults.extend(check.id_index());
    let seq = shape.column(columns.name(Column::Seq)).filter(|_| is_polled);
    faults.extend(seq.and_then(|seq| check.order(seq)));
    faults.extend(check.unlogged());
    faults
}

struct Check<'a> {
    shape: &'a Shape,
    table: &'a Table,
    columns: &'a Columns,
    is_polled: bool,
}

impl Check<'_> {
    fn missing(&self, column: Column) -> Fault {
        let message = format!("{} has no column {}", self.table, self.columns.name(column));
        let fix = match column {
            Column::CreatedAt => WITHOUT_TIME.to_owned(),
            _ => format!("if it has another name, {}", rename_advice(column, "THAT NAME")),
        };
        Fault::new(MissingColumn(column), StopsRelay, message, fix)
    }

    fn wrong_type(&self, column: Column, found: &FoundColumn) -> Option<Fault> {
        let is_short = found.max_length.is_some_and(|length| length < MIN_TEXT_LENGTH);
        let (accepted, level) = match (column, self.columns.payload_type()) {
            (Column::Id, _) => (&["uuid"][..], StopsRelay),
            (Column::CreatedAt, _) => (TIMES, Error),
            // Plain text cannot be assigned to a JSON column.
            (Column::Payload, PayloadType::Text) => (TEXT, Error),
            (Column::Payload, _) => (PAYLOADS, Error),
            (Column::AggregateId, _) => (KEYS, Error),
            _ if found.is_enum => return None,
            _ => (TEXT, Error),
        };
        let level = match accepted.contains(&found.type_name.as_str()) {
            true if !is_short => return None,
            // It takes every value that fits.
            true => Warning,
            false => level,
        };
        let (table, wanted) = (self.table, definition(self.columns, column));
        let is = found.full_type.replace("character varying", "varchar");
        let message = format!("the column {} of {table} is {is}, not {wanted}", found.name);
        let fixes = match column {
            Column::Id if TEXT.contains(&found.type_name.as_str()) => vec![format!(
                "keep the ids, if all are UUIDs and every writer can send that type: {}",
                convert_sql(table, found, "uuid")
            )],
            Column::Id => vec![format!(
                "if another column has the UUID, {}",
                rename_advice(column, "ITS NAME")
            )],
            Column::CreatedAt => vec![WITHOUT_TIME.to_owned()],
            _ if is_short => {
                vec![format!("ALTER TABLE {table} ALTER {} TYPE varchar(255);", found.quoted())]
            }
            Column::Payload => self.payload_fixes(found),
            _ => vec![format!("{} this rewrites the table", convert_sql(table, found, "text"))],
        };
        Some(Fault { kind: WrongType(column), level, message, fixes })
    }

    fn payload_fixes(&self, found: &FoundColumn) -> Vec<String> {
        let wanted = self.columns.payload_type().as_str();
        let mut convert = convert_sql(self.table, found, wanted);
        if found.type_name == "bytea" {
            let name = found.quoted();
            let decode = format!("USING convert_from({name}, 'UTF8')");
            convert = convert.replace(&format!("USING {name}"), &decode);
        }
        match found.type_name.as_str() {
            json @ ("json" | "jsonb") => {
                vec![format!("set `payload-type = \"{json}\"` under [database]")]
            }
            _ => vec![format!("{convert} this rewrites the table, and writers must send {wanted}")],
        }
    }

    fn nullable(&self, column: Column, found: &FoundColumn) -> Option<Fault> {
        let (table, name) = (self.table, found.quoted());
        let message =
            format!("the column {} of {table} allows NULL, which no event has", found.name);
        let has_stand_in = matches!(column, Column::Payload | Column::CreatedAt);
        let mut fix = format!(
            "ALTER TABLE {table} ALTER {name} SET NOT NULL; if no writer of yours sends NULL"
        );
        // No made-up value suits a key or a name that is not text.
        if has_stand_in || column == Column::Id || TEXT.contains(&found.type_name.as_str()) {
            let filler = filler(column);
            fix = format!("UPDATE {table} SET {name} = {filler} WHERE {name} IS NULL; {fix}");
        }
        let level = if self.is_polled && !has_stand_in { StopsRelay } else { Warning };
        (!found.not_null).then(|| Fault::new(ColumnDefinition, level, message, fix))
    }

    fn header(&self, header: &str, found: &FoundColumn) -> Option<Fault> {
        let (table, name) = (self.table, found.quoted());
        let column = format!("the column {name} of {table}, for the header {header},");
        if !KEYS.contains(&found.type_name.as_str()) && !found.is_enum {
            let message = format!("{column} is {}, not text", found.full_type);
            let fix = format!("{} this rewrites the table", convert_sql(table, found, "text"));
            return Some(Fault::new(ColumnDefinition, Error, message, fix));
        }
        let message = format!("{column} has a default, which Debezium sends in place of NULL");
        let fix = format!("ALTER TABLE {table} ALTER {name} DROP DEFAULT;");
        (found.has_default && !found.not_null && !self.is_polled)
            .then(|| Fault::new(ColumnDefinition, Warning, message, fix))
    }

    /// Debezium leaves the row, and its other values with it. The relay deletes it.
    fn unsent(&self, found: &FoundColumn) -> Option<Fault> {
        let is_dropped = self.is_polled
            && !found.is_generated
            && !known_names(self.columns).contains(&found.name.as_str());
        let fate = if is_dropped { ", and its values are dropped with each row" } else { "" };
        let message = format!("the column {} of {} is not sent{fate}", found.name, self.table);
        let fix = "to send it, declare its header under [database] or [database.header-columns]";
        // A team may well have columns that no consumer needs.
        let is_header = found.name.starts_with("header_");
        let level = if is_header { Warning } else { Note };
        (is_dropped || is_header).then(|| Fault::new(ColumnDefinition, level, message, fix))
    }

    /// Enqueue does not name the other columns, so they have to fill themselves.
    fn left_out(&self, found: &FoundColumn) -> Option<Fault> {
        let is_time =
            self.columns.has_created_at() && found.name == self.columns.name(Column::CreatedAt);
        if found.has_default || !(found.not_null || is_time) {
            return None;
        }
        let (table, name) = (self.table, found.quoted());
        let alter = format!("ALTER TABLE {table} ALTER {name}");
        let type_name = found.type_name.as_str();
        let fix = if TIMES.contains(&type_name) && (is_time || found.is_in_primary_key) {
            format!("{alter} SET DEFAULT now();")
        } else if !found.is_in_primary_key {
            format!("{alter} DROP NOT NULL;")
        } else if INTEGERS.contains(&type_name) {
            // It counts down, so that it never meets the numbers that the old writer chooses.
            format!("{alter} ADD GENERATED BY DEFAULT AS IDENTITY (INCREMENT -1);")
        } else if type_name == "uuid" || TEXT.contains(&type_name) {
            format!("{alter} SET DEFAULT gen_random_uuid();")
        } else {
            format!("give {name} a default, since a primary key cannot be NULL")
        };
        let message =
            format!("the column {name} of {table} has no default, and enqueue leaves it out");
        Some(Fault::new(ColumnDefinition, Error, message, fix))
    }

    fn id_index(&self) -> Option<Fault> {
        let (table, id) = (self.table, self.shape.column(self.columns.name(Column::Id))?);
        let message =
            format!("{table} has no key on {}, so each delete reads the whole table", id.name);
        let has_primary_key = self.shape.columns.iter().any(|column| column.is_in_primary_key);
        let fix = if has_primary_key || self.shape.is_partitioned {
            index_sql(self.shape, &id.quoted())
        } else {
            format!("ALTER TABLE {table} ADD PRIMARY KEY ({});", id.quoted())
        };
        (id.type_name == "uuid" && !id.leads_an_index)
            .then(|| Fault::new(ColumnDefinition, Warning, message, fix))
    }

    fn order(&self, seq: &FoundColumn) -> Option<Fault> {
        let message =
            format!("the column {} of {} does not give the order of inserts", seq.name, self.table);
        let fix = match seq.sequence.as_ref().filter(|_| INTEGERS.contains(&&*seq.type_name)) {
            Some(sequence) if sequence.is_ascending => return None,
            Some(sequence) => {
                let [schema, name] = [self.table.schema(), &sequence.name].map(quote_identifier);
                format!("ALTER SEQUENCE {schema}.{name} CACHE 1 INCREMENT 1 NO CYCLE;")
            }
            None => {
                let rename = rename_advice(Column::Seq, &self.shape.unused_name("outbox_seq"));
                format!("to have `migrate` add one, {rename}")
            }
        };
        Some(Fault::new(ColumnDefinition, StopsRelay, message, fix))
    }

    fn unlogged(&self) -> Option<Fault> {
        let unlogged = self.shape.unlogged.iter();
        let fixes: Vec<_> =
            unlogged.map(|part| format!("ALTER TABLE {part} SET LOGGED;")).collect();
        let message =
            format!("{} or one of its partitions is unlogged, so a crash empties it", self.table);
        (!fixes.is_empty()).then(|| Fault::new(Unlogged, Error, message, fixes.join(" ")))
    }
}

impl FoundColumn {
    /// No name that every writer fills by default needs quotes.
    fn quoted(&self) -> String {
        let is_plain = WRITTEN.iter().any(|column| column.default_name() == self.name);
        if is_plain { self.name.clone() } else { quote_identifier(&self.name) }
    }
}

/// Changes a column's type. A default of the old type would make that fail.
fn convert_sql(table: &Table, found: &FoundColumn, to: &str) -> String {
    let name = found.quoted();
    let drop =
        if found.has_default { format!("ALTER {name} DROP DEFAULT, ") } else { String::new() };
    format!("ALTER TABLE {table} {drop}ALTER {name} TYPE {to} USING {name}::text::{to};")
}

/// Indexes the ids. A partitioned table's unique index would have to include its partition key.
fn index_sql(shape: &Shape, column: &str) -> String {
    let unique = if shape.is_partitioned { "" } else { "UNIQUE " };
    format!("CREATE {unique}INDEX ON {} ({column});", shape.table)
}

fn definition(columns: &Columns, column: Column) -> &'static str {
    match column {
        Column::Id => "uuid",
        Column::Payload => columns.payload_type().as_str(),
        Column::CreatedAt => "timestamptz",
        _ => "varchar(255)",
    }
}

/// A value for rows that have none.
fn filler(column: Column) -> &'static str {
    match column {
        Column::Id => "gen_random_uuid()",
        Column::Payload => "'null'",
        Column::CreatedAt => "now()",
        _ => "'unknown'",
    }
}

/// The advice to declare that the table calls `column` `name`.
pub fn rename_advice(column: Column, name: &str) -> String {
    format!("set `{} = {name:?}` under [database.columns]", column.default_name())
}
