//! Places in a payload.

use std::fmt;

use serde::{Serialize, Serializer};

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
}

/// A place in a payload. It is shown as a JSON pointer in which `*` stands for any item or map
/// value, such as `/lines/*/sku`. The whole payload is the empty pointer.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(Vec<Segment>);

impl Path {
    /// The steps from the whole payload to this place.
    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    /// Whether this is the whole payload.
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<Segment> for Path {
    fn from_iter<I: IntoIterator<Item = Segment>>(segments: I) -> Self {
        Self(segments.into_iter().collect())
    }
}

impl fmt::Display for Path {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|segment| match segment {
            Segment::Property(name) => write!(out, "/{}", escape(name)),
            Segment::Index(index) => write!(out, "/{index}"),
            Segment::AnyItem | Segment::AnyValue => out.write_str("/*"),
        })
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
    token.replace("~1", "/").replace("~0", "~")
}
