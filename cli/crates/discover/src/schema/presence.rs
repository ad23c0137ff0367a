//! `required` is what is always written and also needed to read.

use std::collections::BTreeMap;

use serde_json::Value;

use super::tree;

/// The two halves of one object's `required`.
#[derive(Debug, Default)]
pub struct Presence {
    pub always_written: Vec<String>,
    pub needed_to_read: Vec<String>,
}

/// Narrows each `required` of `written`, and returns what both sides said, by pointer.
pub fn intersect(written: &mut Value, read: &Value) -> BTreeMap<String, Presence> {
    let counterparts = counterparts(written, read);
    let owned = |names: Vec<&str>| names.into_iter().map(str::to_owned).collect::<Vec<_>>();
    let mut presences = BTreeMap::new();
    for (pointer, node) in tree::all(written) {
        let always_written = owned(tree::strings(node, "required"));
        let needed_to_read = match counterparts.get(&pointer) {
            Some(other) => owned(tree::strings(other, "required")),
            // Never read, so the usual rule stands in: options and defaults may be absent.
            None => {
                let is_needed = |name: &&String| {
                    let property = &node["properties"][name.as_str()];
                    property.get("default").is_none()
                        && !tree::types(written, property).contains(&"null")
                };
                always_written.iter().filter(is_needed).cloned().collect()
            }
        };
        if !always_written.is_empty() || !needed_to_read.is_empty() {
            presences.insert(pointer, Presence { always_written, needed_to_read });
        }
    }
    for (pointer, Presence { always_written, needed_to_read }) in &presences {
        let both = always_written.iter().filter(|name| needed_to_read.contains(name));
        if let Some(node) = written.pointer_mut(pointer).filter(|node| node.is_object()) {
            node["required"] = both.cloned().collect();
        }
    }
    presences
}

/// Pairs subschemas by where they are in the payload, since skipped fields can shift the numbers
/// in definitions' names.
fn counterparts<'a>(written: &Value, read: &'a Value) -> BTreeMap<String, &'a Value> {
    let mut pairs = BTreeMap::new();
    let mut pending = vec![(String::new(), written, read)];
    while let Some((pointer, ours, theirs)) = pending.pop() {
        if pairs.contains_key(&pointer) {
            continue;
        }
        let their_body = tree::reference(theirs).and_then(|target| read.pointer(target));
        if let Some(target) = tree::reference(ours) {
            let body = written.pointer(target);
            pending
                .extend(body.map(|body| (target.to_owned(), body, their_body.unwrap_or(theirs))));
        }
        let theirs = their_body.filter(|_| ours.get("$ref").is_none()).unwrap_or(theirs);
        for (place, child) in tree::children(ours) {
            let union = tree::UNIONS.into_iter().find(|keyword| place[1..].starts_with(keyword));
            let other = match union {
                _ if place.starts_with("/$defs/") => None,
                Some(union) => {
                    let branches = tree::list(theirs, union);
                    let is_aligned = branches.len() == tree::list(ours, union).len();
                    let in_place = theirs.pointer(&place);
                    let is_alike = |branch: &&Value| label(branch) == label(child);
                    let alike =
                        in_place.filter(is_alike).or_else(|| branches.iter().find(is_alike));
                    alike.or(in_place.filter(|_| is_aligned))
                }
                None => theirs.pointer(&place),
            };
            pending.extend(other.map(|other| (format!("{pointer}{place}"), child, other)));
        }
        pairs.insert(pointer, theirs);
    }
    pairs
}

/// What tells a variant from its siblings: its tags, or else the names of its properties.
fn label(branch: &Value) -> Vec<(&String, Option<&Value>)> {
    let properties = branch["properties"].as_object().into_iter().flatten();
    let mut label: Vec<_> =
        properties.map(|(name, property)| (name, property.get("const"))).collect();
    if label.iter().any(|part| part.1.is_some()) {
        label.retain(|part| part.1.is_some());
    }
    label.sort_by_key(|part| part.0);
    label
}
