//! From schemars' two schemas of a struct, as written and as read, to the one that is published.

mod document;
mod presence;
mod tidy;
mod values;

use std::collections::BTreeMap;

pub use outbox_schema::tree;
pub use presence::Presence;
use serde_json::{Value, json};

use super::session::Export;

pub const ENVELOPE: [&str; 2] = ["type", "version"];
const DIALECT: &str = "https://json-schema.org/draft/2020-12/schema";

/// A schema of the whole payload, before the real types have been probed.
pub struct Draft {
    pub schema: Value,
    /// What schemars says can be read, with no envelope.
    pub read: Value,
    /// By the pointer of each object.
    pub presence: BTreeMap<String, Presence>,
    /// The envelope's names that the struct's own fields use too.
    pub clashes: Vec<&'static str>,
}

impl Draft {
    pub fn new(export: &Export) -> Self {
        let mut schema = document::assemble(&export.written, &export.name);
        let read = document::assemble(&export.read, &export.name);
        let presence = presence::intersect(&mut schema, &read);
        values::normalise(&mut schema);
        let own = tree::alongside(&schema, &schema);
        let is_used = |name: &&str| own.iter().any(|node| node["properties"].get(name).is_some());
        let clashes = ENVELOPE.into_iter().filter(is_used).collect();
        add_envelope(&mut schema, export);
        Self { schema, read, presence, clashes }
    }

    pub fn publish(mut self) -> Value {
        let title = self.schema["title"].as_str().unwrap_or_default().to_owned();
        tidy::tidy(&mut self.schema, &title);
        self.schema
    }
}

fn add_envelope(schema: &mut Value, export: &Export) {
    let Value::Object(root) = schema else { return };
    root.remove("$id");
    root.insert("$schema".into(), DIALECT.into());
    root.insert("type".into(), "object".into());
    // Generators name the model after the title, so a heading of the user's joins the description.
    let heading = root.insert("title".into(), export.name.clone().into());
    if let Some(Value::String(heading)) = heading.filter(|heading| *heading != *export.name) {
        let rest = root.get("description").and_then(Value::as_str).unwrap_or_default();
        root.insert("description".into(), format!("{heading}\n\n{rest}").trim().into());
    }
    if let Some(Value::Array(examples)) = root.get_mut("examples") {
        for example in examples.iter_mut().filter(|example| example.is_object()) {
            example["type"] = export.name.clone().into();
            example["version"] = export.version.into();
        }
    }
    if !schema["properties"].is_object() {
        schema["properties"] = json!({});
    }
    schema["properties"]["type"] = json!({"type": "string", "const": export.name});
    schema["properties"]["version"] = json!({"type": "integer", "const": export.version});
    schema["required"] = ENVELOPE.into_iter().chain(tree::strings(schema, "required")).collect();
}
