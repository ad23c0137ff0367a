//! Turns the keywords of one subschema into clauses.

use jsonschema::Draft;
use serde_json::Value;

use super::references::{RECURSIVE_ANCHOR, place_of};
use super::{Clause, GraphBuilder, Keyword, NodeId, Source, meta, vocabulary};
use crate::decimal::Decimal;
use crate::kind::{Kind, Kinds};
use crate::{Error, formats, open_union};

impl<'a> GraphBuilder<'a> {
    pub(super) fn clauses(&mut self, source: Source<'a>) -> Result<Vec<Clause>, Error> {
        let Source { schema, draft, .. } = source;
        let keywords = match schema {
            Value::Object(keywords) => keywords,
            Value::Bool(true) => return Ok(Vec::new()),
            Value::Bool(false) => {
                return Ok(vec![leaf(Keyword::Type { kinds: Kinds::NONE, integer: false })]);
            }
            _ => return Err(self.malformed(schema, "a schema: an object or a boolean")),
        };
        if let Some(variant) = open_union::stand_in(schema) {
            return Ok(vec![leaf(Keyword::Values(vec![variant]))]);
        }
        let only_reference = draft <= Draft::Draft7 && keywords.contains_key("$ref");
        let mut clauses = Vec::with_capacity(keywords.len());
        if !std::ptr::eq(schema, self.root) && meta::is_meta_schema(schema) {
            clauses.push(leaf(Keyword::MetaSchema));
        }
        for (name, value) in keywords {
            if vocabulary::is_annotation(name) {
                continue;
            }
            if vocabulary::is_foreign(name, draft) {
                self.ignore(schema, name, || "the schema's draft does not have it".to_owned());
            } else if only_reference && !matches!(name.as_str(), "$ref" | "default" | "examples") {
                self.ignore(schema, name, || "up to draft 7, `$ref` hides its siblings".to_owned());
            } else if let Some(keyword) = self.constraint(schema, name, value)? {
                clauses.push(leaf(keyword));
            } else {
                self.applicator(source, name, value, &mut clauses)?;
            }
        }
        Ok(clauses)
    }

    /// Reads a keyword that has no subschemas.
    fn constraint(
        &mut self,
        schema: &Value,
        name: &str,
        value: &Value,
    ) -> Result<Option<Keyword>, Error> {
        let flag = |name| schema.get(name) == Some(&Value::Bool(true));
        Ok(Some(match name {
            "type" => self.types(value)?,
            "const" => Keyword::Values(vec![self.literal(value)]),
            "enum" => {
                Keyword::Values(self.list(value)?.iter().map(|it| self.literal(it)).collect())
            }
            "minimum" => {
                Keyword::Minimum { limit: self.number(value)?, exclusive: flag("exclusiveMinimum") }
            }
            "maximum" => {
                Keyword::Maximum { limit: self.number(value)?, exclusive: flag("exclusiveMaximum") }
            }
            "exclusiveMinimum" | "exclusiveMaximum"
                if value.is_boolean() && self.allows_boolean_bounds() =>
            {
                return Ok(None);
            }
            "exclusiveMinimum" => Keyword::Minimum { limit: self.number(value)?, exclusive: true },
            "exclusiveMaximum" => Keyword::Maximum { limit: self.number(value)?, exclusive: true },
            "multipleOf" => match self.number(value)? {
                step if step > Decimal::new(0, 0) => Keyword::MultipleOf(step),
                _ => return Err(self.malformed(value, "a number above zero")),
            },
            "minLength" => Keyword::MinSize(Kind::String, self.count(value)?),
            "maxLength" => Keyword::MaxSize(Kind::String, self.count(value)?),
            "minItems" => Keyword::MinSize(Kind::Array, self.count(value)?),
            "maxItems" => Keyword::MaxSize(Kind::Array, self.count(value)?),
            "minProperties" => Keyword::MinSize(Kind::Object, self.count(value)?),
            "maxProperties" => Keyword::MaxSize(Kind::Object, self.count(value)?),
            "pattern" => Keyword::Pattern(self.text(value)?.to_owned()),
            "format" => self.format(value)?,
            "contentEncoding" | "contentMediaType" => {
                Keyword::Content(self.text(value)?.to_owned())
            }
            "required" => Keyword::Required(self.names(value)?),
            "uniqueItems" => match value.as_bool() {
                Some(true) => Keyword::UniqueItems,
                Some(false) => return Ok(None),
                None => return Err(self.malformed(value, "a boolean")),
            },
            "default" => Keyword::Default(self.literal(value)),
            "examples" => return Ok(value.as_array().cloned().map(Keyword::Examples)),
            "x-extensible-enum" => return Ok(value.as_array().cloned().map(Keyword::KnownValues)),
            _ => return Ok(None),
        }))
    }

    /// Draft 4's form outlives it, in upgraded files and through references to its meta-schema.
    /// Where no draft is named, it is what gives draft 4 away.
    fn allows_boolean_bounds(&self) -> bool {
        self.graph.draft == Draft::Draft4 || vocabulary::declared_draft(self.root).is_some()
    }

    /// Reads a keyword that has subschemas.
    fn applicator(
        &mut self,
        source: Source<'a>,
        name: &str,
        value: &'a Value,
        clauses: &mut Vec<Clause>,
    ) -> Result<(), Error> {
        const ANYTHING: &Value = &Value::Bool(true);
        let Source { schema, draft, .. } = source;
        let one = std::slice::from_ref(value);
        let (keyword, schemas) = match name {
            "$ref" | "$dynamicRef" | "$recursiveRef" => {
                let children = vec![self.reference(source, name, value)?];
                clauses.push(Clause { keyword: Keyword::AllOf, children });
                return Ok(());
            }
            "properties" | "patternProperties" => {
                let members = self.members(value)?;
                let names = members.keys().cloned().collect();
                let keyword = match name {
                    "properties" => Keyword::Properties(names),
                    _ => Keyword::PatternProperties(names),
                };
                clauses.push(self.parent(keyword, members.values(), source));
                return Ok(());
            }
            "dependencies" | "dependentRequired" | "dependentSchemas" => {
                self.graph.has_optional_assertions |= name == "dependencies";
                for (trigger, needs) in self.members(value)? {
                    clauses.push(if needs.is_array() {
                        leaf(Keyword::DependentRequired(trigger.clone(), self.names(needs)?))
                    } else {
                        self.parent(Keyword::DependentSchema(trigger.clone()), [needs], source)
                    });
                }
                return Ok(());
            }
            "if" => {
                let branch = |name| schema.get(name).unwrap_or(ANYTHING);
                let schemas = [value, branch("then"), branch("else")];
                clauses.push(self.parent(Keyword::Conditional, schemas, source));
                return Ok(());
            }
            "allOf" => (Keyword::AllOf, self.list(value)?),
            "anyOf" => (Keyword::AnyOf, self.list(value)?),
            "oneOf" => (Keyword::OneOf, self.list(value)?),
            "not" => (Keyword::Not, one),
            "additionalProperties" => (Keyword::AdditionalProperties, one),
            "propertyNames" => (Keyword::PropertyNames, one),
            "unevaluatedProperties" => (Keyword::Unevaluated(Kind::Object), one),
            "unevaluatedItems" => (Keyword::Unevaluated(Kind::Array), one),
            "prefixItems" => (Keyword::PrefixItems, self.list(value)?),
            "items" if value.is_array() && draft < Draft::Draft202012 => {
                (Keyword::PrefixItems, self.list(value)?)
            }
            "items" => (Keyword::Items, one),
            "additionalItems" if schema.get("items").is_some_and(Value::is_array) => {
                (Keyword::Items, one)
            }
            "contains" => {
                let count = |name, absent| match schema.get(name) {
                    Some(count) if draft >= Draft::Draft201909 => self.count(count),
                    _ => Ok(absent),
                };
                let (min, max) = (count("minContains", 1)?, count("maxContains", u64::MAX)?);
                (Keyword::Contains { min, max, evaluates: draft >= Draft::Draft202012 }, one)
            }
            // These are read with a sibling, or have no effect as they are written.
            "then" | "else" | "minContains" | "maxContains" | "additionalItems" => return Ok(()),
            "exclusiveMinimum" | "exclusiveMaximum" | "uniqueItems" => return Ok(()),
            "examples" | "x-extensible-enum" => return Ok(()),
            _ => {
                self.ignore(schema, name, || vocabulary::explain_unknown(name));
                return Ok(());
            }
        };
        self.graph.has_unevaluated |= matches!(keyword, Keyword::Unevaluated(_));
        clauses.push(self.parent(keyword, schemas, source));
        Ok(())
    }

    fn parent(
        &mut self,
        keyword: Keyword,
        schemas: impl IntoIterator<Item = &'a Value>,
        source: Source<'a>,
    ) -> Clause {
        let children = schemas.into_iter().map(|schema| self.child(schema, source)).collect();
        Clause { keyword, children }
    }

    fn reference(
        &mut self,
        source: Source<'a>,
        keyword: &str,
        value: &Value,
    ) -> Result<NodeId, Error> {
        let reference = self.text(value)?;
        let Some(target) = self.references.resolve(reference, source.resource) else {
            let place = place_of(self.root, source.schema);
            let reason = "no such subschema is known, and nothing is fetched; correct the \
                          reference, or put its target under `$defs`";
            let (reason, reference) = (reason.to_owned(), reference.to_owned());
            return Err(Error::Unresolvable { reason, reference, place });
        };
        // A reference is dynamic only if it first leads to the anchor that it names.
        let fragment = reference.split_once('#').map(|(_, fragment)| fragment);
        let anchor = match keyword {
            "$dynamicRef" => fragment.filter(|name| target.schema["$dynamicAnchor"] == *name),
            "$recursiveRef" if target.schema["$recursiveAnchor"] == true => Some(RECURSIVE_ANCHOR),
            _ => None,
        };
        self.has_dynamic_references |= anchor.is_some();
        let outermost = anchor.and_then(|name| self.scopes.as_ref()?.lookup(source.scope, name));
        Ok(self.node_in(outermost.unwrap_or(target), source.scope))
    }

    fn types(&self, value: &Value) -> Result<Keyword, Error> {
        let names = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let mut kinds = Kinds::NONE;
        for name in names {
            kinds = kinds.or(Kinds::only(match name.as_str() {
                Some("string") => Kind::String,
                Some("integer" | "number") => Kind::Number,
                Some("boolean") => Kind::Boolean,
                Some("object") => Kind::Object,
                Some("array") => Kind::Array,
                Some("null") => Kind::Null,
                _ => return Err(self.malformed(name, "the name of a JSON type")),
            }));
        }
        Ok(Keyword::Type { kinds, integer: names.iter().all(|name| name != "number") })
    }

    fn format(&mut self, value: &Value) -> Result<Keyword, Error> {
        let name = self.text(value)?;
        if !self.graph.formats.contains(name) {
            let portable = formats::string_format(name).is_some_and(|format| format.portable)
                || formats::INTEGER_FORMATS.contains(&(name, true))
                || matches!(name, "float" | "double");
            self.graph.has_optional_assertions |= !portable;
            self.graph.formats.insert(name.to_owned());
        }
        Ok(Keyword::Format(name.to_owned()))
    }

    fn literal(&mut self, value: &Value) -> Value {
        self.note_floats(value);
        value.clone()
    }

    fn note_floats(&mut self, value: &Value) {
        match value {
            Value::Number(number) if number.is_f64() => self.graph.floats.extend(number.as_f64()),
            Value::Array(items) => items.iter().for_each(|item| self.note_floats(item)),
            Value::Object(members) => members.values().for_each(|it| self.note_floats(it)),
            _ => {}
        }
    }

    fn number(&mut self, value: &Value) -> Result<Decimal, Error> {
        self.note_floats(value);
        value.as_number().map(Decimal::of).ok_or_else(|| self.malformed(value, "a number"))
    }

    fn count(&self, value: &Value) -> Result<u64, Error> {
        let whole = |float: &f64| *float >= 0.0 && float.fract() == 0.0;
        let count = value.as_u64().or_else(|| value.as_f64().filter(whole).map(|it| it as u64));
        count.ok_or_else(|| self.malformed(value, "a whole number, zero or more"))
    }

    fn text<'v>(&self, value: &'v Value) -> Result<&'v str, Error> {
        value.as_str().ok_or_else(|| self.malformed(value, "a string"))
    }

    fn list<'v>(&self, value: &'v Value) -> Result<&'v [Value], Error> {
        value.as_array().map(Vec::as_slice).ok_or_else(|| self.malformed(value, "an array"))
    }

    fn members<'v>(&self, value: &'v Value) -> Result<&'v serde_json::Map<String, Value>, Error> {
        value.as_object().ok_or_else(|| self.malformed(value, "an object"))
    }

    fn names(&self, value: &Value) -> Result<Vec<String>, Error> {
        self.list(value)?.iter().map(|name| self.text(name).map(str::to_owned)).collect()
    }
}

fn leaf(keyword: Keyword) -> Clause {
    Clause { keyword, children: Vec::new() }
}
