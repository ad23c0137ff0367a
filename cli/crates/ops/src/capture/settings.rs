//! `[[capture]]` in `outbox.toml`.

use anyhow::{Result, ensure};
use outbox_contracts::Table;
use outbox_tables::{companion, content, quote_identifier};
use serde::Deserialize;

/// The suffixes of the tables and the sequence that we keep beside an outbox.
pub(super) fn companion_suffixes() -> impl Iterator<Item = &'static str> {
    let known = content::OUTBOX.iter().map(|it| it.suffix).filter(|it| !it.is_empty());
    known.chain(["adopted", "delivered", "highest"])
}

/// One captured table. Each text is SQL over one of its rows.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Section")]
pub struct Capture {
    pub(crate) source: Source,
    pub(super) aggregate: String,
    pub(super) event_type: String,
    pub(super) payload: String,
    pub(super) key: Option<String>,
    pub(super) id: Option<String>,
    pub(super) headers: Option<String>,
    pub(super) not_before: Option<String>,
    pub(super) pending: Option<String>,
    pub(super) order: Option<String>,
    pub(super) afterwards: Afterwards,
}

/// What becomes of the team's row once it is captured.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Afterwards {
    Leave,
    /// Holds a `SET` list.
    Mark(String),
    Delete,
}

/// A team's table. Unlike a [`Table`] of ours, it may have a name of any length.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Source {
    pub schema: String,
    pub name: String,
}

impl Source {
    /// Reads `schema.table` or `table`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (schema, name) = text.split_once('.').unwrap_or(("public", text));
        let is_name = |it: &str| (1..=63).contains(&it.len()) && !it.contains(char::is_control);
        if !is_name(schema) || !is_name(name) {
            return Err(format!("{text:?} names no table; write schema.table or table, unquoted"));
        }
        Ok(Self { schema: schema.to_owned(), name: name.to_owned() })
    }

    pub fn quoted(&self) -> String {
        format!("{}.{}", quote_identifier(&self.schema), quote_identifier(&self.name))
    }

    /// Whether `outbox`, or a table beside it, would have this name.
    pub fn collides_with(&self, outbox: &Table) -> bool {
        let mut ours = companion_suffixes().map(|it| companion(outbox, it)).chain([outbox.clone()]);
        ours.any(|table| (table.schema(), table.name()) == (&self.schema, &self.name))
    }
}

/// As the settings spell it, and as our tables record it.
impl std::fmt::Display for Source {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}.{}", self.schema, self.name)
    }
}

impl Capture {
    /// Refuses a table that is captured twice, or whose name our outbox needs.
    pub fn check_all(captures: &[Self], outbox: &Table) -> Result<()> {
        for (index, Self { source, .. }) in captures.iter().enumerate() {
            ensure!(
                !source.collides_with(outbox),
                "{source} is captured, and our outbox needs that name; give ours another, such as \
                 `table = \"contracts_outbox\"` under [database]"
            );
            ensure!(
                captures[..index].iter().all(|earlier| earlier.source != *source),
                "{source} is in two [[capture]] sections; keep one, and tell its rows apart with CASE"
            );
        }
        Ok(())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Section {
    table: String,
    aggregate: String,
    r#type: String,
    payload: String,
    key: Option<String>,
    id: Option<String>,
    headers: Option<String>,
    not_before: Option<String>,
    pending: Option<String>,
    order: Option<String>,
    mark: Option<String>,
    #[serde(default)]
    delete: bool,
}

impl TryFrom<Section> for Capture {
    type Error = String;

    fn try_from(section: Section) -> Result<Self, String> {
        let source =
            Source::parse(&section.table).map_err(|error| format!("[[capture]] {error}"))?;
        let refuse = |fault: &str| Err(format!("[[capture]] of {source} {fault}"));
        if section.order.is_some() && section.pending.is_none() {
            return refuse(
                "has `order` and no `pending`, so none of the rows that are there would be taken; \
                 add `pending`, which is \"true\" for them all, or remove `order`",
            );
        }
        let afterwards = match (section.mark, section.delete) {
            (Some(_), true) => return refuse("has both `mark` and `delete`; keep one"),
            (Some(mark), false) => Afterwards::Mark(mark),
            (None, true) => Afterwards::Delete,
            (None, false) => Afterwards::Leave,
        };
        Ok(Self {
            source,
            aggregate: section.aggregate,
            event_type: section.r#type,
            payload: section.payload,
            key: section.key,
            id: section.id,
            headers: section.headers,
            not_before: section.not_before,
            pending: section.pending,
            order: section.order,
            afterwards,
        })
    }
}
