//! Respells a contract's schema as AsyncAPI's own, which extends JSON Schema draft 7.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use outbox_schema::tree::{self, Holds};

/// Definitions become components. Draft 7 has no way to say `unevaluated…`.
const LEFT_OUT: [&str; 6] =
    ["$schema", "$id", "$defs", "definitions", "unevaluatedProperties", "unevaluatedItems"];

/// Adds `schema` to `components` as `name`, and each definition it uses as `name.Definition`.
pub fn add_components(components: &mut Map<String, Value>, name: &str, schema: &Value) {
    let names = BTreeMap::from([("#", name.to_owned())]);
    let mut respelling = Respelling { prefix: name, names, pending: vec!["#"] };
    while let Some(reference) = respelling.pending.pop() {
        // A reference that leads out of the file says nothing that could be copied.
        let body = tree::resolve(schema, reference).map_or(json!({}), |it| respelling.schema(it));
        components.insert(respelling.names[reference].clone(), body);
    }
}

/// `text` as an unused name of a component, which AsyncAPI limits to these characters.
pub fn component_name(text: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut name = text.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "_");
    while is_taken(&name) {
        name.push('_');
    }
    name
}

struct Respelling<'a> {
    prefix: &'a str,
    /// The component of each reference.
    names: BTreeMap<&'a str, String>,
    pending: Vec<&'a str>,
}

impl<'a> Respelling<'a> {
    fn schema(&mut self, schema: &'a Value) -> Value {
        let Some(keywords) = schema.as_object() else { return schema.clone() };
        let mut respelt = Map::new();
        for (keyword, value) in keywords {
            if !LEFT_OUT.contains(&keyword.as_str()) {
                respelt.insert(keyword.clone(), self.keyword(keyword, value));
            }
        }
        if let Some(positions) = respelt.remove("prefixItems") {
            let rest = respelt.insert("items".into(), positions);
            respelt.extend(rest.map(|rest| ("additionalItems".into(), rest)));
        }
        for keyword in ["dependentRequired", "dependentSchemas"] {
            if let Some(dependencies) = respelt.remove(keyword) {
                conjoin(&mut respelt, json!({"dependencies": dependencies}));
            }
        }
        // Draft 7 ignores whatever stands beside a reference.
        if respelt.len() > 1
            && let Some(reference) = respelt.remove("$ref")
        {
            conjoin(&mut respelt, json!({"$ref": reference}));
        }
        respelt.into()
    }

    fn keyword(&mut self, keyword: &str, value: &'a Value) -> Value {
        match (tree::holds(keyword), value) {
            (_, Value::String(reference)) if keyword == "$ref" => {
                format!("#/components/schemas/{}", self.component(reference)).into()
            }
            (Some(Holds::List), Value::Array(schemas)) => {
                schemas.iter().map(|schema| self.schema(schema)).collect()
            }
            (Some(Holds::ByName), Value::Object(schemas)) => {
                schemas.iter().map(|(name, schema)| (name.clone(), self.schema(schema))).collect()
            }
            (Some(Holds::One), _) => self.schema(value),
            _ => value.clone(),
        }
    }

    fn component(&mut self, reference: &'a str) -> &str {
        if !self.names.contains_key(reference) {
            let definition = reference.rsplit('/').next().unwrap_or_default();
            let is_taken = |name: &str| self.names.values().any(|taken| taken == name);
            let name = component_name(&format!("{}.{definition}", self.prefix), is_taken);
            self.names.insert(reference, name);
            self.pending.push(reference);
        }
        &self.names[reference]
    }
}

fn conjoin(keywords: &mut Map<String, Value>, part: Value) {
    if let Value::Array(parts) = keywords.entry("allOf").or_insert(json!([])) {
        parts.push(part);
    }
}
