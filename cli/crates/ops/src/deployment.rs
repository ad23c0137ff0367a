//! The `[database]` section of `outbox.toml`, and the checked form in which commands take it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use outbox_contracts::{Column, Columns, PayloadType, Table, Topics};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// Where a service keeps its events, and how they leave.
#[derive(Clone, Debug)]
pub struct Deployment {
    pub outbox: Table,
    pub columns: Columns,
    pub topics: Topics,
    pub inbox: Table,
    pub effects: Table,
    pub roles: Roles,
    /// `None` if neither a flag nor the settings name one.
    pub stated_delivery: Option<Delivery>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Delivery {
    Debezium,
    Polling,
}

/// `[database.roles]`: whom `sql --grants` names, and whose rights `doctor` checks.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Roles {
    pub application: Option<String>,
    pub relay: Option<String>,
    pub operator: Option<String>,
}

impl Deployment {
    /// Checks the settings. A delivery from the command line overrules theirs.
    pub fn resolve(
        settings: &Settings,
        topics: &Topics,
        delivery: Option<Delivery>,
    ) -> Result<Self> {
        let Roles { application, relay, operator } = &settings.roles;
        for role in [application, relay, operator].into_iter().flatten() {
            check_role("[database.roles]", role)?;
        }
        let table = |key: &str, name: &str| {
            Table::new(&settings.schema, name).with_context(|| format!("[database] {key}"))
        };
        Ok(Self {
            outbox: table("table", &settings.table)?,
            columns: settings.columns().context("[database] headers and columns")?,
            topics: topics.clone(),
            roles: settings.roles.clone(),
            inbox: table("inbox-table", &settings.inbox_table)?,
            effects: table("effects-table", &settings.effects_table)?,
            stated_delivery: delivery.or(settings.delivery),
        })
    }

    /// The stated delivery, or else Debezium.
    pub fn delivery(&self) -> Delivery {
        self.stated_delivery.unwrap_or(Delivery::Debezium)
    }
}

/// PostgreSQL would cut a longer name in silence.
pub(crate) fn check_role(setting: &str, role: &str) -> Result<()> {
    ensure!(
        (1..=63).contains(&role.len()) && !role.contains(char::is_control),
        "{setting} is {role:?}; use 1 to 63 bytes and no control character"
    );
    Ok(())
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    schema: String,
    table: String,
    inbox_table: String,
    effects_table: String,
    delivery: Option<Delivery>,
    payload_type: Payload,
    /// The names of headers that have the default column.
    headers: Vec<String>,
    /// Headers that have another column.
    header_columns: BTreeMap<String, String>,
    columns: ColumnNames,
    roles: Roles,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Payload {
    Jsonb,
    Json,
    Text,
}

/// `[database.columns]`. Its keys are the default names.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ColumnNames {
    id: Option<String>,
    aggregatetype: Option<String>,
    aggregateid: Option<String>,
    r#type: Option<String>,
    payload: Option<String>,
    #[serde(alias = "created-at")]
    created_at: CreatedAt,
    seq: Option<String>,
}

#[derive(Clone, Debug, Default)]
enum CreatedAt {
    #[default]
    Default,
    Named(String),
    Absent,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            schema: "public".to_owned(),
            table: "outbox".to_owned(),
            inbox_table: "inbox".to_owned(),
            effects_table: "remote_effect".to_owned(),
            delivery: None,
            payload_type: Payload::Jsonb,
            headers: Vec::new(),
            header_columns: BTreeMap::new(),
            columns: ColumnNames::default(),
            roles: Roles::default(),
        }
    }
}

impl Settings {
    fn columns(&self) -> Result<Columns> {
        let names = &self.columns;
        let mut columns = Columns::builder().payload_type(match self.payload_type {
            Payload::Jsonb => PayloadType::Jsonb,
            Payload::Json => PayloadType::Json,
            Payload::Text => PayloadType::Text,
        });
        for (column, name) in [
            (Column::Id, &names.id),
            (Column::AggregateType, &names.aggregatetype),
            (Column::AggregateId, &names.aggregateid),
            (Column::Type, &names.r#type),
            (Column::Payload, &names.payload),
            (Column::Seq, &names.seq),
        ] {
            if let Some(name) = name {
                columns = columns.rename(column, name);
            }
        }
        columns = match &names.created_at {
            CreatedAt::Default => columns,
            CreatedAt::Named(name) => columns.rename(Column::CreatedAt, name),
            CreatedAt::Absent => columns.without_created_at(),
        };
        for name in self.headers.iter().filter(|name| !self.header_columns.contains_key(*name)) {
            columns = columns.header(name);
        }
        for (name, column) in &self.header_columns {
            columns = columns.header_in(name, column);
        }
        Ok(columns.build()?)
    }
}

impl<'de> Deserialize<'de> for CreatedAt {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match Value::deserialize(input)? {
            Value::String(name) => Ok(Self::Named(name)),
            Value::Bool(false) => Ok(Self::Absent),
            _ => Err(D::Error::custom("`created_at` must be a column's name, or false for none")),
        }
    }
}
