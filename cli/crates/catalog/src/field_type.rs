//! Describes one value of a payload in the words of a field table.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::{iter, ptr};

use outbox_schema::tree::{self, branches, entries, is_unknown_variant, list};
use serde::Serialize;
use serde_json::Value;

use super::notes::Notes;

/// How many arrays and maps within each other a type's label spells out.
const MAX_LABEL_DEPTH: usize = 4;

/// Keywords that limit a value, and how each one reads before its value.
const LIMITS: [(&str, &str); 13] = [
    ("minimum", "≥"),
    ("exclusiveMinimum", ">"),
    ("maximum", "≤"),
    ("exclusiveMaximum", "<"),
    ("multipleOf", "multiple of"),
    ("minLength", "length ≥"),
    ("maxLength", "length ≤"),
    ("pattern", "matches"),
    ("minItems", "items ≥"),
    ("maxItems", "items ≤"),
    ("minProperties", "entries ≥"),
    ("maxProperties", "entries ≤"),
    ("default", "default"),
];

#[derive(Clone)]
pub struct FieldType<'a> {
    root: &'a Value,
    /// The subschemas that apply whenever the value is not null.
    certain: Vec<&'a Value>,
    /// Those, and the branches of every union.
    possible: Vec<&'a Value>,
}

/// One value of an enum.
#[derive(Serialize)]
pub struct Choice<'a> {
    pub json: String,
    /// The value, if it is a string.
    #[serde(skip)]
    pub name: Option<&'a str>,
    pub description: Option<&'a str>,
}

impl<'a> FieldType<'a> {
    pub fn new(root: &'a Value, declared: &[&'a Value]) -> Self {
        let possible = tree::alongside_where(root, declared, |_| true);
        let sole: HashSet<*const Value> = (possible.iter())
            .filter_map(|part| match non_null_branches(part)[..] {
                [only] => Some(ptr::from_ref(only)),
                _ => None,
            })
            .collect();
        let certain =
            tree::alongside_where(root, declared, |branch| sole.contains(&ptr::from_ref(branch)));
        Self { root, certain, possible }
    }

    pub fn description(&self) -> Option<&'a str> {
        self.keyword("description")?.as_str()
    }

    pub fn is_deprecated(&self) -> bool {
        self.keyword("deprecated").is_some_and(|flag| *flag == true)
    }

    /// Whether this is an enum whose list of values may grow.
    pub fn is_open_enum(&self) -> bool {
        self.keyword("x-extensible-enum").is_some() || self.is_open_union()
    }

    pub fn is_open_union(&self) -> bool {
        self.certain.iter().flat_map(|part| branches(part)).any(is_unknown_variant)
    }

    pub fn references(&self) -> impl Iterator<Item = &'a str> {
        self.certain.iter().filter_map(|part| tree::reference(part))
    }

    pub fn properties(&self) -> BTreeMap<&'a str, Vec<&'a Value>> {
        let mut properties: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
        for (name, schema) in self.certain.iter().flat_map(|part| entries(part, "properties")) {
            properties.entry(name).or_default().push(schema);
        }
        properties
    }

    pub fn required(&self) -> BTreeSet<&'a str> {
        self.certain.iter().flat_map(|part| tree::strings(part, "required")).collect()
    }

    /// The branches of a union, of which a value takes one.
    pub fn variants(&self) -> Vec<&'a Value> {
        let unions = self.certain.iter().map(|part| non_null_branches(part));
        unions.filter(|branches| branches.len() > 1).flatten().collect()
    }

    /// The positions of a tuple.
    pub fn positions(&self) -> &'a [Value] {
        self.keyword("prefixItems").and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    /// The items of an array, or the values of a map.
    pub fn member(&self) -> Option<Self> {
        let members = self.certain.iter().flat_map(|part| tree::members(part));
        let declared: Vec<&Value> = members.filter(|member| member.is_object()).collect();
        let is_uniform = !declared.is_empty() && self.positions().is_empty();
        is_uniform.then(|| Self::new(self.root, &declared))
    }

    /// The type in a few words, such as `array of string (uuid)` or `Address or null`.
    pub fn label(&self) -> String {
        self.label_within(MAX_LABEL_DEPTH)
    }

    pub fn choices(&self) -> Vec<Choice<'a>> {
        let mut choices = Vec::new();
        for part in &self.possible {
            let description = part["description"].as_str().filter(|_| !self.is_certain(part));
            let constant = part.get("const").map(|value| (value, description));
            let values = list(part, "enum").iter().map(|value| (value, None)).chain(constant);
            let choice = |(value, description): (&'a Value, _)| Choice {
                json: value.to_string(),
                name: value.as_str(),
                description,
            };
            choices.extend(values.filter(|(value, _)| !value.is_null()).map(choice));
        }
        choices
    }

    /// The notes on this value and its members, but for the variants that have fields.
    pub fn notes(&self) -> Notes<'a> {
        let mut notes = Notes::new();
        for (depth, level) in self.levels().iter().enumerate() {
            let place = "/*".repeat(depth);
            notes.entry(place.clone()).or_default();
            for part in &level.possible {
                for value in tree::listed(part) {
                    notes.entry(format!("{place} = {value}")).or_default();
                }
                let subject = match (part.get("const"), &types_of(part)[..]) {
                    _ if level.is_certain(part) => place.clone(),
                    (Some(value), _) => format!("{place} = {value}"),
                    (None, [name]) if part.get("properties").is_none() => {
                        format!("{place} as {name}")
                    }
                    _ => continue,
                };
                notes.entry(subject).or_default().add(part);
            }
        }
        notes
    }

    /// The names under which the schema defines this value, its variants and its members.
    pub fn type_names(&self) -> Vec<&'a str> {
        let parts = self.levels().into_iter().flat_map(|level| level.possible);
        parts.filter_map(|part| Some(tree::reference(part)?.rsplit_once('/')?.1)).collect()
    }

    /// This value, its member, that one's member, and so on.
    fn levels(&self) -> Vec<Self> {
        iter::successors(Some(self.clone()), Self::member).take(MAX_LABEL_DEPTH + 1).collect()
    }

    fn is_certain(&self, part: &Value) -> bool {
        self.certain.iter().any(|certain| ptr::eq(*certain, part))
    }

    /// Limits on the value, leaving out the bounds that its integer format already implies.
    pub fn limits(&self) -> Vec<String> {
        let implied = self.format().and_then(integer_range);
        let stated = LIMITS.iter().filter_map(|(keyword, words)| {
            let value = self.keyword(keyword).filter(|value| !value.is_null())?;
            let text = value.as_str().filter(|_| *keyword == "pattern").map(str::to_owned);
            let text = text.unwrap_or_else(|| value.to_string());
            let is_implied = implied.is_some_and(|(least, most)| match *keyword {
                "minimum" => text == least.to_string(),
                "maximum" => text == most.to_string(),
                _ => false,
            });
            (!is_implied).then(|| format!("{words} {text}"))
        });
        let is_set = self.keyword("uniqueItems").is_some_and(|flag| *flag == true);
        stated.chain(is_set.then(|| "no duplicates".to_owned())).collect()
    }

    fn label_within(&self, depth: usize) -> String {
        let mut types: Vec<&str> = Vec::new();
        for name in self.possible.iter().flat_map(|part| types_of(part)) {
            if !types.contains(&name) {
                types.push(name);
            }
        }
        types.sort_by_key(|name| *name == "null");
        let member =
            depth.checked_sub(1).and_then(|depth| Some(self.member()?.label_within(depth)));
        let member = member.map(|it| if it.contains(" or ") { format!("({it})") } else { it });
        let word = |name: &str| match (name, &member, self.format()) {
            ("array", Some(member), _) => format!("array of {member}"),
            ("array", ..) if !self.positions().is_empty() => "tuple".to_owned(),
            ("object", Some(member), _) if self.properties().is_empty() => {
                format!("map of {member}")
            }
            ("object", ..) => self.definition().unwrap_or(name).to_owned(),
            ("string" | "integer" | "number", _, Some(format)) => format!("{name} ({format})"),
            _ => name.to_owned(),
        };
        if types.is_empty() {
            return "any JSON".to_owned();
        }
        types.into_iter().map(word).collect::<Vec<_>>().join(" or ")
    }

    /// The name under which the schema defines this value.
    pub fn definition(&self) -> Option<&'a str> {
        Some(self.references().next()?.rsplit_once('/')?.1)
    }

    fn format(&self) -> Option<&'a str> {
        self.keyword("format")?.as_str()
    }

    fn keyword(&self, keyword: &str) -> Option<&'a Value> {
        self.certain.iter().find_map(|part| part.get(keyword))
    }
}

fn non_null_branches(schema: &Value) -> Vec<&Value> {
    branches(schema).filter(|it| it["type"] != "null" && !is_unknown_variant(it)).collect()
}

fn types_of(schema: &Value) -> Vec<&str> {
    if schema.get("type").is_some() {
        return tree::own_types(schema);
    }
    tree::listed(schema).map(tree::type_of).collect()
}

fn integer_range(format: &str) -> Option<(i128, i128)> {
    let (sign, bits) = format.split_once("int")?;
    let bits = bits.parse::<u32>().ok().filter(|bits| (1..=64).contains(bits))?;
    let values = 1_i128 << bits;
    Some(if sign == "u" { (0, values - 1) } else { (-values / 2, values / 2 - 1) })
}
