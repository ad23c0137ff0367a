//! Finds a value in a term, or proves that there is none.

mod arrays;
mod distinct;
mod numbers;
mod objects;
mod strings;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use serde_json::Value;

use crate::Map;
use crate::kind::Kind;
use crate::terms::{Condition, Member, Scalar, Shape, Term, Terms};

/// Evidence that a term is not empty.
#[derive(Clone)]
pub(crate) struct Witness {
    pub value: Value,
    pub quality: Quality,
    /// Roughly how much the value costs to copy, in steps of the work limit.
    weight: usize,
}

/// How far a witness can be trusted, from the best down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Quality {
    /// The value is in the term.
    Exact,
    /// The term has a value, but none that can be shown: it is too large, no JSON number, or
    /// judged differently by different validators. The witness is a stand-in.
    Unshowable,
    /// The term may be empty, because of this keyword. The witness is a guess.
    Doubtful(&'static str),
}

impl Witness {
    fn new(value: impl Into<Value>, quality: Quality) -> Self {
        let value = value.into();
        Self { weight: 1 + value.as_str().map_or(0, str::len) / 64, value, quality }
    }

    fn doubt(&mut self, quality: Quality) {
        self.quality = self.quality.max(quality);
    }
}

/// The best witness, looking no further than the first exact one.
fn best(witnesses: impl IntoIterator<Item = Witness>) -> Option<Witness> {
    let mut best: Option<Witness> = None;
    for witness in witnesses {
        if witness.quality == Quality::Exact {
            return Some(witness);
        }
        best = best.into_iter().chain([witness]).min_by_key(|it| it.quality);
    }
    best
}

pub(crate) struct Solver<'t, 'a> {
    pub terms: &'t Terms<'a>,
    answers: RefCell<Map<Term, Answer>>,
    /// The terms found empty, in order. One that was found while a pending term was taken as
    /// empty is forgotten again if that term turns out to have a value.
    empty: RefCell<Vec<Term>>,
    /// How often a pending term was taken as empty.
    assumptions: Cell<usize>,
    /// The optional properties that the new schema adds, by their terms.
    additions: RefCell<Map<Term, Vec<String>>>,
    /// The names of those that a search has assumed to be omitted.
    omitted: RefCell<Map<String, ()>>,
}

#[derive(Clone)]
enum Answer {
    Pending,
    Known(Option<Rc<Witness>>),
}

impl<'t, 'a> Solver<'t, 'a> {
    pub fn new(terms: &'t Terms<'a>) -> Self {
        Self {
            terms,
            answers: RefCell::default(),
            empty: RefCell::default(),
            assumptions: Cell::new(0),
            additions: RefCell::default(),
            omitted: RefCell::default(),
        }
    }

    /// From now on, assumes that a writer whose schema lacks this optional property omits it.
    pub fn allow_addition(&self, member: &Member<'a>) {
        self.additions.borrow_mut().entry(member.term).or_default().push(member.name.to_string());
    }

    /// Whether an answer may rest on writers omitting a new property of this name.
    pub fn has_assumed_omitted(&self, name: &str) -> bool {
        self.omitted.borrow().contains_key(name)
    }

    pub fn is_inhabited(&self, term: Term) -> bool {
        term == Term::ANY || self.solve(term).is_some()
    }

    /// A small value in the term, or `None` if it certainly has none.
    pub fn solve(&self, term: Term) -> Option<Rc<Witness>> {
        match self.answers.borrow().get(&term) {
            Some(Answer::Known(answer)) => return answer.clone(),
            // A recursive term is taken as empty inside itself. That loses nothing: if it has
            // any value, the innermost one nested in that value needs no recursion.
            Some(Answer::Pending) => {
                self.assumptions.update(|count| count + 1);
                return None;
            }
            None => {}
        }
        self.answers.borrow_mut().insert(term, Answer::Pending);
        let (mark, assumptions) = (self.empty.borrow().len(), self.assumptions.get());
        let answer = self.terms.budget.nested_value(|| {
            let shapes = self.terms.kinds(term).iter().map(|kind| self.terms.shapes(term, kind));
            best(shapes.filter_map(|shapes| best(shapes.iter().filter_map(|it| self.shape(it)))))
        });
        let answer = answer.flatten().map(Rc::new);
        let mut answers = self.answers.borrow_mut();
        if answer.is_none() {
            self.empty.borrow_mut().push(term);
        } else if self.assumptions.get() != assumptions {
            for unsure in self.empty.borrow_mut().drain(mark..) {
                answers.remove(&unsure);
            }
        }
        answers.insert(term, Answer::Known(answer.clone()));
        answer
    }

    /// A small value in the shape.
    ///
    /// Conditions are set aside until a candidate violates one. Then the shape is split into
    /// the ways of satisfying that one, so conditions that do not matter cost no search.
    pub fn shape(&self, shape: &Shape<'a>) -> Option<Witness> {
        if shape.conditions.is_empty() || shape.values.is_some() {
            return self.unconditional(shape);
        }
        let mut waiting = vec![shape.clone()];
        best(std::iter::from_fn(|| {
            while let Some(mut shape) = waiting.pop() {
                if !self.terms.budget.spend(shape.weight()) {
                    return None;
                }
                let Some(witness) = self.unconditional(&shape) else { continue };
                let violated = shape.conditions.iter().position(|&condition| {
                    witness.quality != Quality::Exact
                        || !self.terms.satisfies(condition, &witness.value)
                });
                let Some(at) = violated else { return Some(witness) };
                let condition = shape.conditions.remove(at);
                waiting.extend(self.ways_to_satisfy(shape, condition).into_iter().rev());
            }
            None
        }))
    }

    fn ways_to_satisfy(&self, mut shape: Shape<'a>, condition: Condition) -> Vec<Shape<'a>> {
        let terms = self.terms;
        let fulfilled = terms.shapes(condition.then, shape.kind);
        let mut ways: Vec<_> = fulfilled.iter().filter_map(|it| terms.meet(&shape, it)).collect();
        match terms.as_shape(condition.when).filter(|when| when.kind == shape.kind) {
            Some(when) => ways
                .extend(terms.counterexample_shapes(&shape, &when, |it| self.assume_omitted(it))),
            None if condition.when == Term::ANY => {}
            None => {
                for avoided in terms.shapes(condition.when, shape.kind).iter() {
                    shape.exclude(terms.shape(avoided.clone()));
                }
                ways.push(shape);
            }
        }
        ways
    }

    /// Assumes that a member is omitted if it is an addition, and says whether it is.
    fn assume_omitted(&self, member: &Member<'a>) -> bool {
        let additions = self.additions.borrow();
        let names = additions.get(&member.term).map_or(&[][..], Vec::as_slice);
        let is_addition = names.iter().any(|name| *name == member.name);
        if is_addition {
            self.omitted.borrow_mut().insert(member.name.to_string(), ());
        }
        is_addition
    }

    /// Heeds the conditions only where the shape lists its values.
    fn unconditional(&self, shape: &Shape<'a>) -> Option<Witness> {
        if let Some(values) = &shape.values {
            let examples = shape.notes.examples.iter().filter_map(|example| Scalar::of(example));
            let mut candidates = examples.chain(values.iter().cloned());
            let value = candidates.find(|value| self.terms.has_scalar(shape, value))?;
            return Some(Witness::new(value.to_value(), Quality::Exact));
        }
        match shape.kind {
            _ if shape.size.is_empty() => None,
            Kind::Number => self.number(shape),
            Kind::String => self.string(shape),
            Kind::Array => self.array(shape),
            Kind::Object => self.object(shape),
            Kind::Null | Kind::Boolean => None,
        }
    }

    /// A copy of `part` to put inside `whole`, which takes on its weight and its quality.
    fn include(&self, whole: &mut Witness, part: &Witness) -> Option<Value> {
        whole.weight += part.weight;
        whole.doubt(part.quality);
        self.terms.budget.spend(part.weight).then(|| part.value.clone())
    }
}
