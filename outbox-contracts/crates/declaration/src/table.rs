//! Table names, checked once and always quoted.

use std::fmt;

/// PostgreSQL silently cuts longer identifiers.
pub(crate) const MAX_IDENTIFIER_BYTES: usize = 63;
/// Leaves room for the suffixes of companion tables and indexes.
const MAX_TABLE_BYTES: usize = 47;

/// A table and its schema. Names are taken exactly as written, case included.
///
/// ```
/// let table = outbox_contracts::Table::new("billing", "Outbox")?;
/// assert_eq!(table.to_string(), r#""billing"."Outbox""#);
/// # Ok::<(), outbox_contracts::InvalidName>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Table {
    schema: String,
    name: String,
}

/// A name that PostgreSQL would refuse or shorten.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{name:?} cannot name a {what}; use 1 to {max_bytes} bytes and no control character")]
pub struct InvalidName {
    name: String,
    what: &'static str,
    max_bytes: usize,
}

impl Table {
    /// Names the table `name` in `schema`.
    ///
    /// # Errors
    ///
    /// Fails if a name is empty, holds a control character, or is over 63 bytes (the schema) or
    /// 47 bytes (the table, whose name is the stem of other tables' names).
    pub fn new(schema: impl Into<String>, name: impl Into<String>) -> Result<Self, InvalidName> {
        Ok(Self {
            schema: checked(schema.into(), "schema", MAX_IDENTIFIER_BYTES)?,
            name: checked(name.into(), "table", MAX_TABLE_BYTES)?,
        })
    }

    pub(crate) fn in_public(name: &'static str) -> Self {
        Self { schema: "public".to_owned(), name: name.to_owned() }
    }

    /// The schema's name, unquoted.
    #[must_use]
    pub fn schema(&self) -> &str {
        &self.schema
    }

    /// The table's name, unquoted.
    #[must_use]
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// Writes `"schema"."table"`, which is safe to place in SQL.
impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", quote_identifier(&self.schema), quote_identifier(&self.name))
    }
}

/// `<table>_<suffix>` in the same schema. The suffix has at most 15 bytes.
pub fn companion(table: &Table, suffix: &'static str) -> Table {
    Table { schema: table.schema.clone(), name: format!("{}_{suffix}", table.name) }
}

/// Makes any text safe to use as one identifier.
pub fn quote_identifier(identifier: &str) -> String {
    format!("\"{}\"", identifier.replace('"', "\"\""))
}

/// Whether PostgreSQL takes `name` as it is, and it has at most `max_bytes`.
pub(crate) fn is_identifier(name: &str, max_bytes: usize) -> bool {
    (1..=max_bytes).contains(&name.len()) && !name.contains(char::is_control)
}

fn checked(name: String, what: &'static str, max_bytes: usize) -> Result<String, InvalidName> {
    if !is_identifier(&name, max_bytes) {
        return Err(InvalidName { name, what, max_bytes });
    }
    Ok(name)
}
