//! The model as Rust.

use crate::types::{Enum, Field, Struct, Tagging, Type};

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// With the derives of an event.
    Contract,
    /// With serde alone, and a way to make values.
    Oracle,
    /// For people to read.
    Summary,
}

struct Module {
    purpose: Purpose,
    items: Vec<String>,
}

/// A module with the struct `Event`. As a contract, the event is called `name` too.
pub fn module(name: &str, event: &Struct, purpose: Purpose) -> String {
    format!("pub mod {name} {{\n{}\n}}\n", items(name, event, purpose).join("\n"))
}

pub fn summary(event: &Struct) -> String {
    items("", event, Purpose::Summary).join(" ")
}

fn items(name: &str, event: &Struct, purpose: Purpose) -> Vec<String> {
    let mut module = Module { purpose, items: Vec::new() };
    let (attribute, key) = match purpose {
        Purpose::Contract => {
            let options = format!("name = {name:?}, aggregate = \"order\", version = 1");
            let attribute =
                format!("#[derive(outbox_contracts::OutboxEvent)] #[outbox({options})]");
            (attribute, "#[outbox(key)] id: u8,")
        }
        _ => Default::default(),
    };
    module.add_struct(Some("Event"), event, &attribute, key);
    module.items
}

impl Module {
    fn add(&mut self, name: &str, item: &str, make: &str) {
        self.items.push(match self.purpose {
            Purpose::Contract => {
                format!("#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)] {item}")
            }
            Purpose::Oracle => format!(
                "#[derive(serde::Serialize, serde::Deserialize, PartialEq)] {item}\n\
                 impl crate::Make for {name} {{ fn make(dice: &mut crate::Dice) -> Self {{ {make} }} }}"
            ),
            Purpose::Summary => item.to_owned(),
        });
    }

    fn add_struct(
        &mut self,
        name: Option<&str>,
        it: &Struct,
        attribute: &str,
        key: &str,
    ) -> String {
        let (fields, values) = self.fields(&it.fields);
        let name = name.map_or(format!("T{}", self.items.len()), str::to_owned);
        let options = [
            (it.is_camel_case, "rename_all = \"camelCase\""),
            (it.is_closed, "deny_unknown_fields"),
        ];
        let serde = serde(options.iter().filter(|it| it.0).map(|it| it.1.to_owned()).collect());
        let item = format!("{attribute}{serde}pub struct {name} {{ {key}{fields} }}");
        self.add(&name, &item, &format!("Self {{ {values} }}"));
        name
    }

    fn add_enum(&mut self, it: &Enum) -> String {
        let (mut variants, mut arms) = (String::new(), String::new());
        for (index, variant) in it.variants.iter().enumerate() {
            let (fields, values) =
                variant.fields.as_ref().map_or_else(Default::default, |fields| {
                    let (fields, values) = self.fields(fields);
                    (format!(" {{ {fields} }}"), format!(" {{ {values} }}"))
                });
            let rename =
                serde(variant.rename.iter().map(|it| format!("rename = {it:?}")).collect());
            variants += &format!("{rename}{}{fields}, ", variant.name);
            arms += &format!("{index} => Self::{}{values}, ", variant.name);
        }
        let tagging = match it.tagging {
            Tagging::External => "",
            Tagging::Internal => "#[serde(tag = \"kind\")] ",
            Tagging::Adjacent => "#[serde(tag = \"kind\", content = \"value\")] ",
            Tagging::Untagged => "#[serde(untagged)] ",
        };
        let name = format!("T{}", self.items.len());
        let make =
            format!("match dice.roll({}) {{ {arms} _ => unreachable!() }}", it.variants.len());
        self.add(&name, &format!("{tagging}pub enum {name} {{ {variants}}}"), &make);
        name
    }

    /// The fields' declarations, and an expression for each.
    fn fields(&mut self, fields: &[Field]) -> (String, String) {
        let (mut declared, mut values) = (String::new(), String::new());
        for field in fields {
            let (name, kind) = (&field.name, self.spell(&field.kind));
            declared += &format!("{}{name}: {kind}, ", serde(options(field)));
            values += &format!("{name}: crate::Make::make(dice), ");
        }
        (declared, values)
    }

    fn spell(&mut self, kind: &Type) -> String {
        match kind {
            Type::Scalar(name) => (*name).to_owned(),
            Type::Option(inner) => format!("Option<{}>", self.spell(inner)),
            Type::Boxed(inner) => format!("Box<{}>", self.spell(inner)),
            Type::List(inner) => format!("Vec<{}>", self.spell(inner)),
            Type::Map(key, value) => {
                format!("std::collections::BTreeMap<{key}, {}>", self.spell(value))
            }
            Type::Struct(inner) => self.add_struct(None, inner, "", ""),
            Type::Enum(inner) => self.add_enum(inner),
        }
    }
}

fn options(field: &Field) -> Vec<String> {
    let has_fields = |kind: &Type| match kind {
        Type::Enum(inner) => inner.variants.iter().all(|variant| variant.fields.is_some()),
        kind => matches!(kind, Type::Struct(_)),
    };
    let can_flatten = match &field.kind {
        Type::Option(inner) => has_fields(inner),
        kind => has_fields(kind),
    };
    if field.is_flattened && can_flatten {
        return vec!["flatten".to_owned()];
    }
    let is_empty = match field.kind {
        Type::Option(_) => Some("Option::is_none"),
        Type::List(_) => Some("Vec::is_empty"),
        Type::Map(..) => Some("std::collections::BTreeMap::is_empty"),
        _ => None,
    };
    let has_default = is_empty.is_some() || matches!(field.kind, Type::Scalar(_));
    let options = [
        field.rename.as_ref().map(|name| format!("rename = {name:?}")),
        field.alias.as_ref().map(|name| format!("alias = {name:?}")),
        (field.has_default && has_default).then(|| "default".to_owned()),
        (field.is_never_read && has_default).then(|| "skip_deserializing".to_owned()),
        is_empty
            .filter(|_| field.skips_empty)
            .map(|test| format!("skip_serializing_if = {test:?}")),
    ];
    options.into_iter().flatten().collect()
}

fn serde(options: Vec<String>) -> String {
    if options.is_empty() { String::new() } else { format!("#[serde({})] ", options.join(", ")) }
}
