//! Values with nothing inside them, compared as JSON Schema compares them: `1.0` is `1`.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::rc::Rc;

use serde_json::Value;

use crate::decimal::Decimal;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Scalar<'a> {
    Null,
    Boolean(bool),
    Number(Decimal),
    String(Cow<'a, str>),
}

impl<'a> Scalar<'a> {
    pub fn of(value: &'a Value) -> Option<Self> {
        Some(match value {
            Value::Null => Self::Null,
            Value::Bool(boolean) => Self::Boolean(*boolean),
            Value::Number(number) => Self::Number(Decimal::of(number)),
            Value::String(text) => Self::String(Cow::Borrowed(text)),
            Value::Array(_) | Value::Object(_) => return None,
        })
    }

    pub fn into_owned<'b>(self) -> Scalar<'b> {
        match self {
            Self::Null => Scalar::Null,
            Self::Boolean(boolean) => Scalar::Boolean(boolean),
            Self::Number(number) => Scalar::Number(number),
            Self::String(text) => Scalar::String(Cow::Owned(text.into_owned())),
        }
    }

    pub fn to_value(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Boolean(boolean) => Value::Bool(*boolean),
            Self::Number(number) => number.to_number().map_or(Value::Null, Value::Number),
            Self::String(text) => Value::from(&**text),
        }
    }
}

impl fmt::Display for Scalar<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_value().fmt(out)
    }
}

/// A sorted set of scalars that is cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Scalars<'a>(Rc<[Scalar<'a>]>);

impl Scalars<'_> {
    pub fn has(&self, scalar: &Scalar) -> bool {
        self.0.binary_search_by(|member| member.cmp(scalar)).is_ok()
    }
}

impl<'a> FromIterator<Scalar<'a>> for Scalars<'a> {
    fn from_iter<I: IntoIterator<Item = Scalar<'a>>>(scalars: I) -> Self {
        let mut scalars = Vec::from_iter(scalars);
        scalars.sort_unstable();
        scalars.dedup();
        Self(scalars.into())
    }
}

impl<'a> Deref for Scalars<'a> {
    type Target = [Scalar<'a>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// A spelling of a value that is equal exactly for the values that JSON Schema calls equal.
pub(crate) fn canonical(value: &Value) -> String {
    match value {
        Value::Number(number) => Decimal::of(number).to_string(),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(canonical).collect::<Vec<_>>().join(","))
        }
        Value::Object(members) => {
            let entry = |(name, member): (&String, _)| {
                format!("{}:{}", Value::from(name.as_str()), canonical(member))
            };
            let mut entries: Vec<_> = members.iter().map(entry).collect();
            entries.sort_unstable();
            format!("{{{}}}", entries.join(","))
        }
        _ => value.to_string(),
    }
}
