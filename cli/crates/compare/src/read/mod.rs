//! Reads a JSON Schema of any draft into one graph of keywords, with references resolved.

mod keywords;
mod literals;
mod meta;
mod references;
mod scope;
mod structure;
mod vocabulary;

use std::collections::BTreeSet;

use jsonschema::Draft;
use serde_json::Value;

pub(crate) use self::literals::RoundedLiterals;
use self::references::{References, Target, place_of};
pub(crate) use self::references::{holds_data, holds_named_schemas};
use self::scope::{ScopeId, Scopes};
pub(crate) use self::vocabulary::declared_draft;
use crate::decimal::Decimal;
use crate::kind::{Kind, Kinds};
use crate::{Error, Map, Warning};

/// Room for an ordinary contract, so that its graph is allocated once.
pub(crate) const USUAL_NODES: usize = 56;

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
    /// Whether there were too many dynamic scopes to follow every dynamic reference.
    pub has_unread_scopes: bool,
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
        /// Whether `unevaluatedItems` leaves the items that match alone, as it does since 2020-12.
        evaluates: bool,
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
    /// No keyword, but a mark on a draft's meta-schema.
    MetaSchema,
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
    // Scopes cost a search of the whole document, and matter only to a dynamic reference.
    let mut builder = GraphBuilder::read(root, draft, None)?;
    if builder.has_dynamic_references {
        builder = GraphBuilder::read(root, draft, Some(Scopes::new()))?;
    }
    structure::check(&builder.graph.nodes, |id| place_of(root, builder.sources[id].schema))?;
    structure::fingerprint(&mut builder.graph.nodes);
    Ok(builder.graph)
}

/// A subschema's JSON, with all that its meaning depends on.
#[derive(Clone, Copy)]
struct Source<'a> {
    schema: &'a Value,
    /// Where its references start from.
    resource: &'a Value,
    /// A resource may be of another draft than the document, as a meta-schema often is.
    draft: Draft,
    scope: ScopeId,
}

/// Works through a queue, so that no chain of references can exhaust the stack.
struct GraphBuilder<'a> {
    root: &'a Value,
    references: References<'a>,
    /// `None` while dynamic references are read as plain ones.
    scopes: Option<Scopes<'a>>,
    has_dynamic_references: bool,
    graph: Graph,
    /// One for each node, read or waiting.
    sources: Vec<Source<'a>>,
    ids: Map<(*const Value, ScopeId), NodeId>,
}

impl<'a> GraphBuilder<'a> {
    fn read(root: &'a Value, draft: Draft, scopes: Option<Scopes<'a>>) -> Result<Self, Error> {
        let mut builder = Self {
            root,
            references: References::new(root, draft),
            scopes,
            has_dynamic_references: false,
            graph: Graph { draft, nodes: Vec::with_capacity(USUAL_NODES), ..Graph::default() },
            sources: Vec::with_capacity(USUAL_NODES),
            ids: Map::with_capacity_and_hasher(USUAL_NODES, Default::default()),
        };
        builder.node_in(Target { schema: root, resource: root }, ScopeId::default());
        while let Some(&source) = builder.sources.get(builder.graph.nodes.len()) {
            let clauses = builder.clauses(source)?;
            builder.graph.nodes.push(Node { clauses, fingerprint: 0 });
        }
        Ok(builder)
    }

    /// The node of a subschema that is written inside `parent`.
    fn child(&mut self, schema: &'a Value, parent: Source<'a>) -> NodeId {
        if self.references.is_resource(schema) {
            return self.node_in(Target { schema, resource: schema }, parent.scope);
        }
        self.node(Source { schema, ..parent })
    }

    /// The node of a subschema whose resource is entered from the scope `outer`.
    fn node_in(&mut self, Target { schema, resource }: Target<'a>, outer: ScopeId) -> NodeId {
        let resource = if self.references.is_resource(schema) { schema } else { resource };
        let scope = match &mut self.scopes {
            Some(scopes) => {
                scopes.enter(outer, resource, self.references.dynamic_anchors(resource))
            }
            None => Some(outer),
        };
        self.graph.has_unread_scopes |= scope.is_none();
        let inner = Some(resource).filter(|&it| !std::ptr::eq(it, self.root));
        let draft = inner.and_then(vocabulary::declared_draft).unwrap_or(self.graph.draft);
        self.node(Source { schema, resource, draft, scope: scope.unwrap_or(outer) })
    }

    fn node(&mut self, source: Source<'a>) -> NodeId {
        *self.ids.entry((source.schema, source.scope)).or_insert_with(|| {
            self.sources.push(source);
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
