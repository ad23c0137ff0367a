//! Sketches the first levels of a term, for changes that have no simpler description.

use super::describe::{alternatives, scalar, size, types};
use crate::kind::Kind;
use crate::size::Size;
use crate::terms::{Condition, Shape, Term, Terms};

const LEVELS: usize = 4;

pub(super) fn term(terms: &Terms, term: Term) -> String {
    sketch(terms, term, None, LEVELS)
}

pub(super) fn conditions(terms: &Terms, kind: Kind, conditions: &[Condition]) -> String {
    if conditions.is_empty() {
        return "no condition".to_owned();
    }
    sketch_conditions(terms, kind, conditions, LEVELS)
}

fn sketch_conditions(terms: &Terms, kind: Kind, all: &[Condition], levels: usize) -> String {
    let sketch = |term| sketch(terms, term, Some(kind), levels);
    let texts = all.iter().map(|&Condition { when, then }| match (when, then) {
        (_, Term::NEVER) => format!("not {}", sketch(when)),
        (Term::ANY, _) => sketch(then),
        _ => format!("if {} then {}", sketch(when), sketch(then)),
    });
    let mut texts: Vec<_> = texts.collect();
    texts.sort();
    texts.join(" and ")
}

fn sketch(terms: &Terms, term: Term, only: Option<Kind>, levels: usize) -> String {
    if levels == 0 || term == Term::ANY || term == Term::NEVER || !terms.budget.spend(4) {
        return types(terms, term);
    }
    let kinds = terms.kinds(term).iter().filter(|&kind| only.is_none_or(|only| only == kind));
    let shapes = kinds.flat_map(|kind| terms.shapes(term, kind).to_vec());
    let mut texts: Vec<_> = shapes.map(|it| sketch_shape(terms, &it, levels - 1)).collect();
    texts.sort();
    terms.budget.spend(texts.iter().map(String::len).sum::<usize>() / 32);
    alternatives(texts)
}

fn sketch_shape(terms: &Terms, shape: &Shape, levels: usize) -> String {
    let inner = |term| sketch(terms, term, None, levels);
    let members = shape.members.iter().map(|member| {
        format!("{}{}: {}", member.name, if member.required { "" } else { "?" }, inner(member.term))
    });
    let others = shape.rules.iter().map(|rule| format!("*: {}", inner(rule.value)));
    let items = shape.prefix.iter().chain([&shape.items]).map(|&item| inner(item));
    let mut text = match shape.kind {
        Kind::Object => format!("{{{}}}", members.chain(others).collect::<Vec<_>>().join(", ")),
        Kind::Array => format!("[{}, ...]", items.collect::<Vec<_>>().join(", ")),
        _ => scalar(shape),
    };
    if !shape.kind.is_scalar() && shape.size != Size::ANY {
        text += &format!(" ({})", size(shape));
    }
    if !shape.conditions.is_empty() {
        text += &format!(" ({})", sketch_conditions(terms, shape.kind, &shape.conditions, levels));
    }
    text
}
