//! What an outbox's columns are called, and which headers it carries.

use super::header_names;
use super::table::{MAX_IDENTIFIER_BYTES, is_identifier};

/// A column of the outbox, by its default name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Column {
    /// `id`: the event's UUID.
    Id,
    /// `aggregatetype`: chooses the topic.
    AggregateType,
    /// `aggregateid`: the message's key.
    AggregateId,
    /// `type`: the event's name.
    Type,
    /// `payload`: the message's value.
    Payload,
    /// `created_at`: filled by its default.
    CreatedAt,
    /// `seq`: the order in which the polling relay delivers. Debezium needs none.
    Seq,
}

impl Column {
    const ALL: [Self; 7] = [
        Self::Id,
        Self::AggregateType,
        Self::AggregateId,
        Self::Type,
        Self::Payload,
        Self::CreatedAt,
        Self::Seq,
    ];

    /// The column's name, unless it is renamed.
    #[must_use]
    pub const fn default_name(self) -> &'static str {
        match self {
            Self::Id => "id",
            Self::AggregateType => "aggregatetype",
            Self::AggregateId => "aggregateid",
            Self::Type => "type",
            Self::Payload => "payload",
            Self::CreatedAt => "created_at",
            Self::Seq => "seq",
        }
    }
}

/// The SQL type of the payload's column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum PayloadType {
    /// `jsonb`, which reorders keys and adds spaces.
    #[default]
    Jsonb,
    /// `json`, which is delivered byte for byte.
    Json,
    /// `text`, which is delivered byte for byte.
    Text,
}

impl PayloadType {
    /// The type's name in SQL.
    #[must_use]
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Jsonb => "jsonb",
            Self::Json => "json",
            Self::Text => "text",
        }
    }
}

/// An outbox's own names for its columns, and the headers that it carries.
///
/// `outbox.toml` declares them. Build them in code only for a table that no file can name.
///
/// ```
/// use outbox_contracts::{Column, Columns};
///
/// let columns = Columns::builder()
///     .rename(Column::Id, "event_id")
///     .rename(Column::Payload, "body")
///     .header("X-Request-ID")
///     .build()?;
/// assert_eq!(columns.name(Column::Payload), "body");
/// assert!(columns.headers().eq([("X-Request-ID", "header_x_request_id")]));
/// # Ok::<(), outbox_contracts::InvalidColumns>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Columns {
    /// In the order of `Column::ALL`.
    names: [String; Column::ALL.len()],
    has_created_at: bool,
    payload_type: PayloadType,
    /// Each header's name and column.
    headers: Vec<(String, String)>,
}

/// Debezium's five columns and `created_at`, with no header.
impl Default for Columns {
    fn default() -> Self {
        Self {
            names: Column::ALL.map(|column| column.default_name().to_owned()),
            has_created_at: true,
            payload_type: PayloadType::default(),
            headers: Vec::new(),
        }
    }
}

impl Columns {
    /// Starts from the default columns.
    pub fn builder() -> ColumnsBuilder {
        ColumnsBuilder(Self::default())
    }

    /// The table's name for `column`, unquoted.
    #[must_use]
    pub fn name(&self, column: Column) -> &str {
        &self.names[column as usize]
    }

    /// Whether the table says when each row was written.
    #[must_use]
    pub fn has_created_at(&self) -> bool {
        self.has_created_at
    }

    /// The type of the payload's column.
    #[must_use]
    pub fn payload_type(&self) -> PayloadType {
        self.payload_type
    }

    /// Each declared header's name, and the name of its column.
    pub fn headers(&self) -> impl ExactSizeIterator<Item = (&str, &str)> + Clone {
        self.headers.iter().map(|(name, column)| (name.as_str(), column.as_str()))
    }

    fn check(&self) -> Result<(), String> {
        // Each column's name, and what it holds.
        let mut uses: Vec<(&str, String)> = Vec::new();
        for column in Column::ALL {
            if column != Column::CreatedAt || self.has_created_at {
                uses.push((self.name(column), column.default_name().to_owned()));
            }
        }
        for (index, (name, column)) in self.headers().enumerate() {
            header_names::check(name)?;
            // HTTP ignores the case of a header's name.
            if self.headers().take(index).any(|(earlier, _)| earlier.eq_ignore_ascii_case(name)) {
                return Err(format!("the header {name} is declared twice; remove one"));
            }
            uses.push((column, format!("the header {name}")));
        }
        for (index, (name, holds)) in uses.iter().enumerate() {
            if !is_identifier(name, MAX_IDENTIFIER_BYTES) {
                return Err(format!(
                    "{name:?} cannot name the column for {holds}; use 1 to \
                     {MAX_IDENTIFIER_BYTES} bytes and no control character"
                ));
            }
            if let Some((_, other)) = uses[..index].iter().find(|(earlier, _)| earlier == name) {
                return Err(format!(
                    "the column {name:?} would hold both {other} and {holds}; give one of them \
                     another column"
                ));
            }
        }
        Ok(())
    }
}

/// Declares those of our own header `names` that are not declared yet.
pub fn with_headers(mut columns: Columns, names: &[&str]) -> Columns {
    for name in names {
        if !columns.headers().any(|(declared, _)| declared.eq_ignore_ascii_case(name)) {
            columns.headers.push(((*name).to_owned(), header_names::column_for(name)));
        }
    }
    columns
}

/// Builds [`Columns`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ColumnsBuilder(Columns);

impl ColumnsBuilder {
    /// Says what the table calls `column`. The name is taken exactly as written, case included.
    ///
    /// If the table's own `id` is a `bigserial`, name another column for [`Column::Id`]. That
    /// `id` can then serve as [`Column::Seq`].
    pub fn rename(mut self, column: Column, name: impl Into<String>) -> Self {
        self.0.names[column as usize] = name.into();
        self
    }

    /// For a table with no time of writing, such as the five-column one in Debezium's guide.
    pub fn without_created_at(mut self) -> Self {
        self.0.has_created_at = false;
        self
    }

    /// Says which type the payload's column has.
    pub fn payload_type(mut self, payload_type: PayloadType) -> Self {
        self.0.payload_type = payload_type;
        self
    }

    /// Declares a header. Its column is `header_` and the name in lower case, with `_` for each
    /// `-` and `.`. The column is nullable `text` with no default, and null means absent.
    pub fn header(self, name: impl Into<String>) -> Self {
        let name = name.into();
        let column = header_names::column_for(&name);
        self.header_in(name, column)
    }

    /// Declares a header that the table keeps in `column`.
    pub fn header_in(mut self, name: impl Into<String>, column: impl Into<String>) -> Self {
        self.0.headers.push((name.into(), column.into()));
        self
    }

    /// Checks the names.
    ///
    /// # Errors
    ///
    /// Fails if PostgreSQL would refuse or shorten a name, if one column has two uses, or if a
    /// header cannot be sent under its name.
    pub fn build(self) -> Result<Columns, InvalidColumns> {
        self.0.check().map_err(|reason| InvalidColumns { reason })?;
        Ok(self.0)
    }
}

/// Columns that no table can have.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct InvalidColumns {
    reason: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_can_be_swapped_and_a_missing_column_frees_its_name() {
        let builder = Columns::builder().rename(Column::Seq, "id").rename(Column::Id, "seq");
        let columns = builder.without_created_at().header_in("time", "created_at").build().unwrap();
        assert_eq!([Column::Id, Column::Seq].map(|column| columns.name(column)), ["seq", "id"]);
    }

    #[test]
    fn what_no_table_can_have_is_refused() {
        let new = Columns::builder;
        for (builder, reason) in [
            (new().rename(Column::Seq, "id"), "would hold both id and seq"),
            (new().rename(Column::Type, ""), "cannot name the column for type"),
            (new().rename(Column::Type, "é".repeat(32)), "1 to 63 bytes"),
            (new().header("a-b").header("a.b"), "both the header a-b and the header a.b"),
            (new().header("Tenant").header_in("tenant", "t"), "declared twice"),
            (new().header("a:b"), "cannot name a header"),
            (new().header("a".repeat(57)), "1 to 56 ASCII"),
            (new().header("EventType"), "set by the delivery"),
        ] {
            let error = builder.build().unwrap_err().to_string();
            assert!(error.contains(reason), "{error}");
        }
    }
}
