//! The fields that a manifest lists: `total/cents`, `lines/*/sku`, `method/[kind=card]/last4`.

use anyhow::{Result, ensure};
use outbox_schema::{Path, Segment};

const MAX_STEPS: usize = 128;

/// A field that a manifest lists.
#[derive(Clone, Debug)]
pub struct Field {
    pub text: String,
    pub line: usize,
    pub path: Path,
}

impl Field {
    /// The leading slash is optional, so that a path can be pasted from a finding.
    pub fn parse(text: &str, line: usize) -> Result<Self> {
        let path = Path::parse(text);
        ensure!(!path.is_root(), "a field is empty; leave out `fields` to read the whole event");
        ensure!(
            path.segments().len() <= MAX_STEPS,
            "a field is over the nesting limit of {MAX_STEPS} steps"
        );
        Ok(Self { text: text.to_owned(), line, path })
    }
}

/// A path as a manifest spells it, which is without the leading slash.
pub fn spell(steps: &[Segment]) -> String {
    steps.iter().map(Segment::to_string).collect::<Vec<_>>().join("/")
}

/// Whether one path leads to, through or into the other.
pub(super) fn overlap(left: &[Segment], right: &[Segment]) -> bool {
    let mut pairs = descents(left).zip(descents(right));
    pairs.all(|(a, b)| a.is_wildcard() || b.is_wildcard() || a.token() == b.token())
}

/// Whether the paths part ways by selecting different variants of one union.
pub(super) fn select_apart(left: &[Segment], right: &[Segment]) -> bool {
    matches!(
        left.iter().zip(right).find(|(a, b)| a != b),
        Some((Segment::Variant { tag: a, .. }, Segment::Variant { tag: b, .. })) if a == b
    )
}

/// The steps that go one level deeper into a payload.
pub fn descents(steps: &[Segment]) -> impl Iterator<Item = &Segment> {
    steps.iter().filter(|step| step.descends())
}
