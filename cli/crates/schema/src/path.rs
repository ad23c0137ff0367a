//! Paths in a payload.

use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::Value;

/// One step from a value to a value inside it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Segment {
    /// The property of this name.
    Property(String),
    /// This position of a tuple.
    Index(usize),
    /// Any item of a list.
    AnyItem,
    /// Any value of a map.
    AnyValue,
    /// One item of a list, in one payload. It is shown as `*`.
    Item(usize),
    /// One entry of a map, in one payload. It is shown as `*`.
    Key(String),
    /// Stays at the same value, and keeps only the union's variant that has this tag.
    Variant { tag: String, value: String },
}

impl Segment {
    /// Whether this is shown as `*`.
    pub fn is_wildcard(&self) -> bool {
        matches!(self, Self::AnyItem | Self::AnyValue | Self::Item(_) | Self::Key(_))
    }

    /// Whether this goes one level deeper into a payload.
    pub fn descends(&self) -> bool {
        !matches!(self, Self::Variant { .. })
    }

    /// The name or the position of the one value that this leads to.
    pub fn token(&self) -> Option<String> {
        match self {
            Self::Property(name) | Self::Key(name) => Some(name.clone()),
            Self::Index(index) | Self::Item(index) => Some(index.to_string()),
            Self::AnyItem | Self::AnyValue | Self::Variant { .. } => None,
        }
    }

    fn parse(text: &str) -> Self {
        let selector = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        match selector.and_then(|selector| selector.split_once('=')) {
            Some((tag, value)) => Self::Variant { tag: unescape(tag), value: unescape(value) },
            None if text == "*" => Self::AnyItem,
            None => Self::Property(unescape(text)),
        }
    }
}

impl fmt::Display for Segment {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Property(name) => out.write_str(&escape(name)),
            Self::Index(index) => write!(out, "{index}"),
            Self::AnyItem | Self::AnyValue | Self::Item(_) | Self::Key(_) => out.write_str("*"),
            Self::Variant { tag, value } => write!(out, "[{}={}]", escape(tag), escape(value)),
        }
    }
}

/// A place in a payload. It is shown as a JSON pointer in which `*` stands for any item or map
/// value, such as `/lines/*/sku`. The whole payload is the empty pointer.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(Vec<Segment>);

impl Path {
    /// Reads a path as it is shown, with or without the leading slash.
    ///
    /// Text cannot tell a list from a map, or a position from a name, so `*` is read as
    /// [`Segment::AnyItem`] and `0` as a property. A [`Place`](crate::Place) follows them as either.
    pub fn parse(text: &str) -> Self {
        if text.is_empty() {
            return Self::default();
        }
        text.strip_prefix('/').unwrap_or(text).split('/').map(Segment::parse).collect()
    }

    /// The steps from the whole payload to this place.
    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    /// Whether this is the whole payload.
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// The path one step further in.
    pub fn then(&self, segment: Segment) -> Self {
        self.0.iter().cloned().chain([segment]).collect()
    }

    /// The path one step further out. The whole payload is its own parent.
    pub fn parent(&self) -> Self {
        Self(self.0[..self.0.len().saturating_sub(1)].to_vec())
    }

    /// Whether this is `outer`, or lies beneath it.
    pub fn starts_with(&self, outer: &Self) -> bool {
        self.0.starts_with(&outer.0)
    }

    /// The same place in every payload: one item becomes any item, and one entry any value.
    pub fn pattern(&self) -> Self {
        let widen = |segment: &Segment| match segment {
            Segment::Item(_) => Segment::AnyItem,
            Segment::Key(_) => Segment::AnyValue,
            other => other.clone(),
        };
        self.0.iter().map(widen).collect()
    }

    /// As a JSON pointer into one payload, such as `/lines/0/sku`.
    pub fn pointer(&self) -> String {
        let descents = self.0.iter().filter(|segment| segment.descends());
        descents.map(|it| format!("/{}", escape(it.token().as_deref().unwrap_or("*")))).collect()
    }

    /// The value at this place in `payload`.
    pub fn get<'a>(&self, payload: &'a Value) -> Option<&'a Value> {
        payload.pointer(&self.pointer())
    }
}

impl FromIterator<Segment> for Path {
    fn from_iter<I: IntoIterator<Item = Segment>>(segments: I) -> Self {
        Self(segments.into_iter().collect())
    }
}

impl fmt::Display for Path {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|segment| write!(out, "/{segment}"))
    }
}

impl Serialize for Path {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A name as one token of a JSON pointer.
pub fn escape(name: &str) -> String {
    name.replace('~', "~0").replace('/', "~1")
}

/// The name that one token of a JSON pointer stands for.
pub fn unescape(token: &str) -> String {
    if token.contains('~') { token.replace("~1", "/").replace("~0", "~") } else { token.to_owned() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_path_is_read_as_it_is_shown() {
        for text in ["", "/", "/lines/*/sku", "/a~1b/~0", "/method/[kind=card]/last4"] {
            assert_eq!(Path::parse(text).to_string(), text);
        }
        assert_eq!(Path::parse("total/cents"), Path::parse("/total/cents"));
    }

    #[test]
    fn a_path_in_one_payload_is_shown_as_its_pattern() {
        let path = Path::parse("lines").then(Segment::Item(1)).then(Segment::Key("a/b".into()));
        assert_eq!(path.to_string(), "/lines/*/*");
        assert_eq!(path.pointer(), "/lines/1/a~1b");
        assert_eq!(path.get(&json!({"lines": [{}, {"a/b": 7}]})), Some(&json!(7)));
        assert_eq!(path.pattern().segments()[1..], [Segment::AnyItem, Segment::AnyValue]);
    }
}
