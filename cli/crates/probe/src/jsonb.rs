//! Payloads as consumers get them. PostgreSQL's `jsonb` puts shorter names first, and serde reads
//! some types only if one name comes before another.

use std::fmt;

use outbox_schema::{Path, Segment};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// A message after `jsonb` has stored it.
pub struct Stored {
    pub text: String,
    /// The first name that was written twice. Only its last value is kept.
    pub repeated: Option<Path>,
}

/// Works on the text, so that long numbers keep their digits.
pub fn store(message: &str) -> Stored {
    let mut stored = Stored { text: String::new(), repeated: None };
    append(message.trim(), &Path::default(), &mut stored);
    stored
}

fn append(text: &str, path: &Path, stored: &mut Stored) {
    if text.starts_with('{')
        && let Ok(Members(mut members)) = serde_json::from_str(text)
    {
        members.reverse();
        members.sort_by(|left, right| order(&left.0).cmp(&order(&right.0)));
        if let Some(pair) = members.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            stored.repeated.get_or_insert(path.then(Segment::Property(pair[0].0.clone())));
        }
        members.dedup_by(|later, first| later.0 == first.0);
        stored.text.push('{');
        for (index, (name, value)) in members.into_iter().enumerate() {
            let comma = if index == 0 { "" } else { "," };
            stored.text.push_str(&format!("{comma}{}:", Value::from(name.as_str())));
            append(value.get(), &path.then(Segment::Property(name)), stored);
        }
        stored.text.push('}');
    } else if text.starts_with('[')
        && let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(text)
    {
        stored.text.push('[');
        for (index, item) in items.into_iter().enumerate() {
            stored.text.push_str(if index == 0 { "" } else { "," });
            append(item.get(), &path.then(Segment::Item(index)), stored);
        }
        stored.text.push(']');
    } else {
        stored.text.push_str(text);
    }
}

/// `value` in `jsonb`'s order, except that the names along `first` come before their neighbours.
pub fn text(value: &Value, first: &[Segment]) -> String {
    let (step, rest) = match first.split_first() {
        Some((step, rest)) => (step.token(), rest),
        None => (None, first),
    };
    match value {
        Value::Object(members) => {
            let is_first = |name: &String| step.as_ref() == Some(name);
            let mut members: Vec<_> = members.iter().collect();
            members.sort_by_key(|(name, _)| (!is_first(name), order(name)));
            let mut parts = Vec::new();
            for (name, member) in members {
                let member = text(member, if is_first(name) { rest } else { &[] });
                parts.push(format!("{}:{member}", Value::from(name.as_str())));
            }
            format!("{{{}}}", parts.join(","))
        }
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(|item| text(item, rest)).collect();
            format!("[{}]", items.join(","))
        }
        _ => value.to_string(),
    }
}

fn order(name: &str) -> (usize, &str) {
    (name.len(), name)
}

/// An object's members in the order of the text, repeated names included.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_names_come_first_and_the_last_repeated_value_wins() {
        let stored = store(r#"{"action":[{"b":1,"a":2,"b":3}],"data":36893488147419103232}"#);
        assert_eq!(stored.text, r#"{"data":36893488147419103232,"action":[{"a":2,"b":3}]}"#);
        assert_eq!(stored.repeated.unwrap().to_string(), "/action/*/b");
    }
}
