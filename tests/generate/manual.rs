//! The file that `docs/schemas.md` describes, and the rules that `docs/rules.md` lists.

use serde_json::Value;

use crate::library;

const EVENT: &str = r#"use outbox_contracts::OutboxEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An order left the warehouse.
#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[serde(rename_all = "camelCase")]
#[outbox(aggregate = "order", version = 1)]
pub struct OrderShipped {
    #[outbox(key)]
    pub order_id: String,
    pub parcels: u32,
    pub tracking: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}
"#;

const SCHEMA: &str = r#"{
  "$schema": "https://json-schema.org/draft/2020-12/schema",
  "title": "OrderShipped",
  "description": "An order left the warehouse.",
  "x-outbox": {
    "format": 1,
    "aggregate": "order",
    "topic": "outbox.event.order",
    "key": "orderId",
    "kind": "delta",
    "semver": "1.0.0"
  },
  "type": "object",
  "properties": {
    "type": {"type": "string", "const": "OrderShipped"},
    "version": {"type": "integer", "const": 1},
    "notes": {"type": "array", "items": {"type": "string"}, "default": []},
    "orderId": {"type": "string"},
    "parcels": {"type": "integer", "minimum": 0, "maximum": 4294967295},
    "tracking": {"type": ["string", "null"]}
  },
  "required": ["type", "version", "orderId", "parcels"]
}"#;

#[test]
fn an_event_gives_the_whole_contract_file() {
    let project = library("generate-manual", EVENT);
    project.run(&["generate"]).expect(0).never_says("warning[");
    let expected: Value = serde_json::from_str(SCHEMA).unwrap();
    assert_eq!(project.json("schemas/order/OrderShipped.v1.json"), expected);
}

#[test]
fn every_problem_is_listed() {
    let fixtures = [include_str!("fixtures/traps.rs"), include_str!("fixtures/refusals.rs")];
    let marks = fixtures.iter().flat_map(|source| source.lines().skip(1));
    for (_, rule) in marks.filter_map(|line| line.split_once("//~ ")) {
        assert!(include_str!("../../docs/rules.md").contains(&format!("### {rule}\n")), "{rule}");
    }
}
