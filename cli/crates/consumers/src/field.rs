//! The path to a field: `total/cents`, `lines/*/sku`, `method/[kind=card]/last4`.

use std::fmt;

use anyhow::{Result, ensure};
use outbox_compare::{escape, unescape};

const MAX_STEPS: usize = 128;

/// A field that a manifest lists.
#[derive(Clone, Debug)]
pub struct Field {
    pub text: String,
    pub line: usize,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// A property, a map's key or a position in an array.
    Name(String),
    /// Every item of an array, or every value of a map.
    Any,
    /// Stays in place, and keeps only the union's variant that has this tag.
    Variant { tag: String, value: String },
}

impl Field {
    /// The leading slash is optional, so that a path can be pasted from a finding.
    pub fn parse(text: &str, line: usize) -> Result<Self> {
        let steps = steps(text);
        ensure!(!steps.is_empty(), "a field is empty; leave out `fields` to read the whole event");
        ensure!(steps.len() <= MAX_STEPS, "a field is over the nesting limit of {MAX_STEPS} steps");
        Ok(Self { text: text.to_owned(), line, steps })
    }
}

pub(super) fn steps(path: &str) -> Vec<Step> {
    if path.is_empty() {
        return Vec::new();
    }
    path.strip_prefix('/').unwrap_or(path).split('/').map(Step::parse).collect()
}

pub fn spell(steps: &[Step]) -> String {
    steps.iter().map(Step::to_string).collect::<Vec<_>>().join("/")
}

/// Whether one path leads to, through or into the other.
pub(super) fn overlap(left: &[Step], right: &[Step]) -> bool {
    descents(left).zip(descents(right)).all(|(a, b)| a == b || *a == Step::Any || *b == Step::Any)
}

/// Whether the paths part ways by selecting different variants of one union.
pub(super) fn select_apart(left: &[Step], right: &[Step]) -> bool {
    matches!(
        left.iter().zip(right).find(|(a, b)| a != b),
        Some((Step::Variant { tag: a, .. }, Step::Variant { tag: b, .. })) if a == b
    )
}

/// The steps that go one level deeper into a payload.
pub fn descents(steps: &[Step]) -> impl Iterator<Item = &Step> {
    steps.iter().filter(|step| !matches!(step, Step::Variant { .. }))
}

impl Step {
    fn parse(segment: &str) -> Self {
        let selector = segment.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        match selector.and_then(|selector| selector.split_once('=')) {
            Some((tag, value)) => Self::Variant { tag: unescape(tag), value: unescape(value) },
            None if segment == "*" => Self::Any,
            None => Self::Name(unescape(segment)),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => formatter.write_str(&escape(name)),
            Self::Any => formatter.write_str("*"),
            Self::Variant { tag, value } => {
                write!(formatter, "[{}={}]", escape(tag), escape(value))
            }
        }
    }
}
