//! Reads a JSON Schema of any draft into one graph of keywords, with references resolved.

mod keywords;
mod literals;
mod meta;
mod references;
mod structure;
mod vocabulary;

use std::collections::BTreeSet;

use jsonschema::Draft;
use serde_json::Value;

pub(crate) use self::literals::RoundedLiterals;
use self::references::{References, place_of};
use crate::decimal::Decimal;
use crate::kind::{Kind, Kinds};
use crate::{Error, Map, Warning};

/// The subschemas that can be reached from a document's root, which is the first node.
#[derive(Default)]
pub(crate) struct Graph {
    pub nodes: Vec<Node>,
    pub draft: Draft,
    pub warnings: Vec<Warning>,
    /// Every value of `format`.
    pub formats: BTreeSet<String>,
    /// Whether validators may disagree on this schema.
    pub has_optional_assertions: bool,
    /// Whether it matters which keywords have looked at a property or an item.
    pub has_unevaluated: bool,
    /// The numbers in constraints that are held as floats.
    pub floats: Vec<f64>,
    /// A keyword that was read only approximately, and its place.
    pub approximation: Option<(&'static str, String)>,
}

impl Graph {
    pub fn fingerprint(&self) -> u64 {
        self.nodes[0].fingerprint
    }
}

/// An index into [`Graph::nodes`].
pub(crate) type NodeId = usize;

/// A subschema: a value must satisfy all of its clauses.
#[derive(Default)]
pub(crate) struct Node {
    pub clauses: Vec<Clause>,
    /// Equal for nodes that have the same clauses all the way down, through references.
    pub fingerprint: u64,
}

pub(crate) struct Clause {
    pub keyword: Keyword,
    pub children: Vec<NodeId>,
}

/// What a keyword asks, in the same terms for every draft. Its subschemas are the children.
#[derive(Hash)]
pub(crate) enum Keyword {
    Type {
        kinds: Kinds,
        integer: bool,
    },
    Values(Vec<Value>),
    Minimum {
        limit: Decimal,
        exclusive: bool,
    },
    Maximum {
        limit: Decimal,
        exclusive: bool,
    },
    MultipleOf(Decimal),
    MinSize(Kind, u64),
    MaxSize(Kind, u64),
    Pattern(String),
    Format(String),
    /// `contentEncoding` or `contentMediaType`.
    Content(String),
    /// A child for each name.
    Properties(Vec<String>),
    /// A child for each pattern.
    PatternProperties(Vec<String>),
    AdditionalProperties,
    PropertyNames,
    Required(Vec<String>),
    PrefixItems,
    Items,
    Contains {
        min: u64,
        max: u64,
    },
    UniqueItems,
    /// Also a reference.
    AllOf,
    AnyOf,
    OneOf,
    Not,
    /// The children are `if`, `then` and `else`.
    Conditional,
    DependentRequired(String, Vec<String>),
    DependentSchema(String),
    Unevaluated(Kind),
    Default(Value),
    Examples(Vec<Value>),
    /// `x-extensible-enum`.
    KnownValues(Vec<Value>),
}

impl Keyword {
    /// Whether the children apply to the value itself, not to something inside it.
    fn applies_in_place(&self) -> bool {
        use Keyword::{AllOf, AnyOf, Conditional, DependentSchema, Not, OneOf};
        matches!(self, AllOf | AnyOf | OneOf | Not | Conditional | DependentSchema(_))
    }
}

pub(crate) fn read(root: &Value) -> Result<Graph, Error> {
    if let Some(draft) = vocabulary::declared_draft(root) {
        return read_as(root, draft);
    }
    // With no known draft named, take the newest in which the document makes sense.
    read_as(root, Draft::Draft202012).or_else(|error| {
        read_as(root, Draft::Draft7).or_else(|_| read_as(root, Draft::Draft4)).map_err(|_| error)
    })
}

fn read_as(root: &Value, draft: Draft) -> Result<Graph, Error> {
    let mut reader = Reader {
        root,
        references: References::new(root, draft),
        graph: Graph { draft, ..Graph::default() },
        sources: Vec::new(),
        ids: Map::default(),
    };
    reader.node(root, root);
    while let Some(&(schema, resource)) = reader.sources.get(reader.graph.nodes.len()) {
        let clauses = reader.clauses(schema, resource)?;
        reader.graph.nodes.push(Node { clauses, fingerprint: 0 });
    }
    structure::check(&reader.graph.nodes, |id| place_of(root, reader.sources[id].0))?;
    structure::fingerprint(&mut reader.graph.nodes);
    Ok(reader.graph)
}

/// Works through a queue, so that no chain of references can exhaust the stack.
struct Reader<'a> {
    root: &'a Value,
    references: References<'a>,
    graph: Graph,
    /// For each node, read or waiting, its JSON and the resource that encloses it.
    sources: Vec<(&'a Value, &'a Value)>,
    ids: Map<*const Value, NodeId>,
}

impl<'a> Reader<'a> {
    fn node(&mut self, schema: &'a Value, resource: &'a Value) -> NodeId {
        *self.ids.entry(schema).or_insert_with(|| {
            self.sources.push((schema, resource));
            self.sources.len() - 1
        })
    }

    fn malformed(&self, value: &Value, expected: &'static str) -> Error {
        Error::Malformed { place: place_of(self.root, value), expected }
    }

    /// Warns once for each keyword, and for a bounded number of them.
    fn ignore(&mut self, schema: &Value, keyword: &str, reason: impl FnOnce() -> String) {
        let warnings = &mut self.graph.warnings;
        if warnings.len() < 50 && warnings.iter().all(|warning| warning.keyword != keyword) {
            let place = place_of(self.root, schema);
            let message = format!("`{keyword}` at {place} is ignored: {}", reason());
            warnings.push(Warning { keyword: keyword.to_owned(), place, message });
        }
    }
}
