//! Sets of JSON values, and their normal form.
//!
//! A [`Term`] names a set: a subschema, or a combination of other terms. Its normal form is a
//! list of [`Shape`]s for each kind of value, whose properties and items are terms again. Only
//! the levels that a comparison looks at are ever normalised, which is also what lets recursive
//! schemas end.

mod admits;
mod counterexamples;
mod meet;
mod nodes;
mod scalar;
mod shape;
mod unevaluated;
mod unions;

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

use serde_json::Value;

pub(crate) use self::counterexamples::Facet;
pub(crate) use self::scalar::{Scalar, Scalars, canonical};
pub(crate) use self::shape::{Bound, Condition, Count, Entry, Member, Shape};
pub(crate) use self::unions::Tags;
use crate::Map;
use crate::budget::Budget;
use crate::kind::{Kind, Kinds};
use crate::pattern::{Pattern, Patterns};
use crate::read::{Graph, Keyword, Node, NodeId, USUAL_NODES};
use crate::size::Size;

/// A set of values. Equal terms are equal sets, even across the two schemas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Term(usize);

impl Term {
    pub const ANY: Self = Self(0);
    pub const NEVER: Self = Self(1);
}

/// The values of one kind in a term: the union of these shapes.
pub(crate) type Shapes<'a> = Rc<[Rc<Shape<'a>>]>;

#[derive(Clone)]
enum Definition<'a> {
    Node(&'a Graph, &'a Node),
    Shape(Rc<Shape<'a>>),
    Combined(Operator, Rc<[Term]>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Operator {
    All,
    Any,
    One,
    Not,
}

#[derive(PartialEq, Eq, Hash)]
enum Identity<'a> {
    Fingerprint(u64),
    Pattern(&'a str),
    Having(&'a [String]),
    Shape(*const Shape<'a>),
    Combined(Operator, Rc<[Term]>),
}

struct StoredTerm<'a> {
    definition: Definition<'a>,
    kinds: Option<Kinds>,
    shapes: [Option<Shapes<'a>>; Kind::ALL.len()],
}

/// The terms of one comparison.
#[derive(Default)]
pub(crate) struct Terms<'a> {
    stored: RefCell<Vec<StoredTerm<'a>>>,
    ids: RefCell<Map<Identity<'a>, Term>>,
    pub budget: Budget,
    patterns: Patterns,
    has_unevaluated: bool,
    /// A keyword whose normal form is only approximate.
    pub approximation: Cell<Option<&'static str>>,
}

impl<'a> Terms<'a> {
    /// `graphs` are all the schemas that will have terms here. Equal subschemas share theirs.
    pub fn new(graphs: &[&Graph]) -> Self {
        let has_unevaluated = graphs.iter().any(|graph| graph.has_unevaluated);
        let terms = Self { has_unevaluated, ..Self::default() };
        terms.stored.borrow_mut().reserve(USUAL_NODES);
        terms.ids.borrow_mut().reserve(USUAL_NODES);
        // In the order of `Term::ANY` and `Term::NEVER`.
        terms.combined(Operator::All, Vec::new());
        terms.combined(Operator::Any, Vec::new());
        terms
    }

    pub fn root(&self, graph: &'a Graph) -> Term {
        self.node(graph, 0)
    }

    fn node(&self, graph: &'a Graph, id: NodeId) -> Term {
        let mut node = &graph.nodes[id];
        while let Some(target) = node.alias() {
            node = &graph.nodes[target];
        }
        match node.clauses.as_slice() {
            [] => Term::ANY,
            [only] if matches!(only.keyword, Keyword::Type { kinds: Kinds::NONE, .. }) => {
                Term::NEVER
            }
            // As terms, two negations cancel. `unevaluatedProperties` would then see the properties
            // that the inner schema looks at, which `not` hides.
            [only] if matches!(only.keyword, Keyword::Not) && !self.has_unevaluated => {
                self.not(self.node(graph, only.children[0]))
            }
            _ => {
                self.intern(Identity::Fingerprint(node.fingerprint), Definition::Node(graph, node))
            }
        }
    }

    pub fn shape(&self, shape: impl Into<Rc<Shape<'a>>>) -> Term {
        let shape = shape.into();
        self.budget.spend(shape.weight());
        self.intern(Identity::Shape(Rc::as_ptr(&shape)), Definition::Shape(shape))
    }

    pub fn not(&self, term: Term) -> Term {
        match (term, self.definition(term)) {
            (Term::ANY, _) => Term::NEVER,
            (Term::NEVER, _) => Term::ANY,
            (_, Definition::Combined(Operator::Not, inner)) => inner[0],
            _ => self.combined(Operator::Not, vec![term]),
        }
    }

    pub fn both(&self, left: Term, right: Term) -> Term {
        match (left, right) {
            (Term::ANY, only) | (only, Term::ANY) => only,
            _ if left == right => left,
            _ => self.all([left, right]),
        }
    }

    /// The values of `left` that are not in `right`.
    pub fn without(&self, left: Term, right: Term) -> Term {
        if left == right { Term::NEVER } else { self.both(left, self.not(right)) }
    }

    /// An intersection is kept as a flat sorted set. There are only finitely many of those, so
    /// a search through recursive schemas comes back to a term that it has seen.
    pub fn all(&self, terms: impl IntoIterator<Item = Term>) -> Term {
        let mut parts = Vec::new();
        for term in terms {
            match self.definition(term) {
                Definition::Combined(Operator::All, inner) => parts.extend_from_slice(&inner),
                _ => parts.push(term),
            }
        }
        parts.sort_unstable();
        parts.dedup();
        let has = |term: &Term| parts.binary_search(term).is_ok();
        let contradicts = |&part: &Term| match self.definition(part) {
            Definition::Combined(Operator::Not, inner) => match self.definition(inner[0]) {
                Definition::Combined(Operator::All, negated) => negated.iter().all(has),
                _ => has(&inner[0]),
            },
            _ => part == Term::NEVER,
        };
        if parts.iter().any(contradicts) { Term::NEVER } else { self.list(Operator::All, parts) }
    }

    /// A branch that admits everything does not swallow the others: they still declare properties.
    pub fn any(&self, terms: impl IntoIterator<Item = Term>) -> Term {
        let mut seen = Map::default();
        let is_new = |&term: &Term| term != Term::NEVER && seen.insert(term, ()).is_none();
        self.list(Operator::Any, terms.into_iter().filter(is_new).collect())
    }

    /// The set that holds `value` alone.
    pub fn constant(&self, value: &Value) -> Term {
        let mut shape = Shape::any(Kind::of(value));
        match value {
            Value::Array(items) => {
                shape.prefix = items.iter().map(|item| self.constant(item)).collect();
                shape.size = Size::exactly(items.len() as u64);
            }
            Value::Object(members) => {
                for (name, member) in members {
                    let term = self.constant(member);
                    self.require(&mut shape, Cow::Owned(name.clone()), term);
                }
                shape.rules.push(Entry { key: Term::ANY, value: Term::NEVER });
            }
            _ => {
                shape.values = Some(Scalar::of(value).map(Scalar::into_owned).into_iter().collect())
            }
        }
        self.shape(shape)
    }

    /// The strings that are none of these names.
    pub fn names_other_than<'m>(&self, members: impl Iterator<Item = &'m Member<'a>>) -> Term
    where
        'a: 'm,
    {
        let names = members.map(|member| Scalar::String(member.name.clone()));
        self.shape(Shape { banned: vec![names.collect()], ..Shape::any(Kind::String) })
    }

    /// The kinds that a term may hold, found without normalising it.
    pub fn kinds(&self, term: Term) -> Kinds {
        if let Some(kinds) = self.stored.borrow()[term.0].kinds {
            return kinds;
        }
        let kinds = self.budget.nested(|| match self.definition(term) {
            Definition::Node(graph, node) => self.node_kinds(graph, node),
            Definition::Shape(shape) => Kinds::only(shape.kind),
            Definition::Combined(Operator::Not, _) => Kinds::ALL,
            Definition::Combined(Operator::All, parts) => {
                parts.iter().fold(Kinds::ALL, |kinds, &part| kinds.and(self.kinds(part)))
            }
            Definition::Combined(Operator::Any | Operator::One, parts) => {
                parts.iter().fold(Kinds::NONE, |kinds, &part| kinds.or(self.kinds(part)))
            }
        });
        *self.stored.borrow_mut()[term.0].kinds.insert(kinds.unwrap_or(Kinds::NONE))
    }

    /// The normal form of a term's values of one kind. At most one shape lists its values.
    pub fn shapes(&self, term: Term, kind: Kind) -> Shapes<'a> {
        if let Some(shapes) = &self.stored.borrow()[term.0].shapes[kind as usize] {
            return shapes.clone();
        }
        let shapes = (self.kinds(term).has(kind))
            .then(|| self.budget.nested(|| self.merge_listed(self.normalise(term, kind))))
            .flatten();
        let shapes = Shapes::from(shapes.unwrap_or_default());
        self.budget.spend(shapes.len());
        self.stored.borrow_mut()[term.0].shapes[kind as usize].insert(shapes).clone()
    }

    fn normalise(&self, term: Term, kind: Kind) -> Vec<Rc<Shape<'a>>> {
        match self.definition(term) {
            Definition::Node(graph, node) => self.node_shapes(graph, node, kind),
            Definition::Shape(shape) => vec![shape],
            Definition::Combined(Operator::All, parts) => {
                let everything = vec![Rc::new(Shape::any(kind))];
                parts.iter().fold(everything, |shapes, &part| self.conjoin(shapes, part, kind))
            }
            Definition::Combined(Operator::Any, parts) => {
                parts.iter().flat_map(|&part| self.shapes(part, kind).to_vec()).collect()
            }
            Definition::Combined(Operator::One, parts) => self.exactly_one(&parts, kind),
            Definition::Combined(Operator::Not, inner) => {
                let mut shape = Shape::any(kind);
                let excluded = self.shapes(inner[0], kind);
                if excluded.iter().any(|excluded| **excluded == shape) {
                    return Vec::new();
                }
                if !excluded.is_empty() {
                    shape.exclude(inner[0]);
                }
                vec![Rc::new(shape)]
            }
        }
    }

    pub fn pattern(&self, source: &str) -> Rc<Pattern> {
        self.patterns.get(source, &self.budget)
    }

    /// The shape that a term stands for, if it is exactly one.
    pub fn as_shape(&self, term: Term) -> Option<Rc<Shape<'a>>> {
        match self.definition(term) {
            Definition::Shape(shape) => Some(shape),
            _ => None,
        }
    }

    fn definition(&self, term: Term) -> Definition<'a> {
        self.stored.borrow()[term.0].definition.clone()
    }

    fn list(&self, operator: Operator, parts: Vec<Term>) -> Term {
        if let [only] = parts[..] { only } else { self.combined(operator, parts) }
    }

    fn combined(&self, operator: Operator, parts: Vec<Term>) -> Term {
        self.budget.spend(parts.len());
        let parts = Rc::<[Term]>::from(parts);
        self.intern(
            Identity::Combined(operator, parts.clone()),
            Definition::Combined(operator, parts),
        )
    }

    fn intern(&self, identity: Identity<'a>, definition: Definition<'a>) -> Term {
        *self.ids.borrow_mut().entry(identity).or_insert_with(|| {
            let mut stored = self.stored.borrow_mut();
            stored.push(StoredTerm { definition, kinds: None, shapes: Default::default() });
            Term(stored.len() - 1)
        })
    }
}
