//! Which differences after a trip through the other side are losses.

use outbox_compare::Side;
use outbox_schema::{Path, Segment, tree};
use serde_json::Value;

use super::messages::Message;
use super::report::Break;
use crate::difference::{agree_at, differences, reorderings};
use crate::explore::{lists, subschemas, variant_name};
use crate::view::{View, resembles};

/// One message, and what it becomes when it is read and written again by each side.
pub struct Copies<'a> {
    pub message: &'a Message,
    pub by_reader: &'a Value,
    pub by_writer: &'a Value,
    /// By the reader, and then by the writer.
    pub by_both: &'a Value,
}

impl Copies<'_> {
    pub fn losses(&self, writer: Side, writer_schema: &Value, reader_schema: &Value) -> Vec<Break> {
        let message = &self.message.value;
        let mut found = Vec::new();
        for path in differences(message, self.by_both) {
            // In the first case the writer changes the value by itself. In the second the reader
            // kept it, and the fault shows when the echo is delivered.
            if !agree_at(&path, message, self.by_writer) || agree_at(&path, message, self.by_reader)
            {
                continue;
            }
            let ours = View::along(writer_schema, message, &path);
            let theirs = View::along(reader_schema, message, &path);
            // Starting to read a field that was only written makes the reader more lenient.
            let was_write_only = writer == Side::New && theirs.iter().any(View::is_write_only);
            if !was_write_only && self.is_shared(writer, &path, &ours, &theirs) {
                found.push(Break::of_change(writer, &ours, self.message, &path, self.by_both));
            }
        }
        for path in reorderings(message, self.by_both, &Path::default()) {
            let ours = View::along(writer_schema, message, &path);
            let is_set =
                ours.last().is_some_and(|it| it.nodes.iter().any(|it| it["uniqueItems"] == true));
            let is_kept_by = |copy| path.get(copy) == path.get(message);
            if !is_set && is_kept_by(self.by_writer) && !is_kept_by(self.by_reader) {
                let found_here = Break::of_change(writer, &ours, self.message, &path, self.by_both);
                found.push(found_here.in_order_alone());
            }
        }
        found
    }

    /// Whether the reader is meant to keep the value at `path`.
    fn is_shared(&self, writer: Side, path: &Path, ours: &[View], theirs: &[View]) -> bool {
        let message = &self.message.value;
        let Some((Segment::Property(name), outer)) = path.segments().split_last() else {
            return true;
        };
        let (ours, theirs) = (&ours[outer.len()], &theirs[outer.len()]);
        let object = path.parent().get(message).unwrap_or(&Value::Null);
        match (ours.declarations_of(name), theirs.declarations_of(name)) {
            // A property that the reader added, and the writer's flattened map picked up.
            (0, _) if object.get(name).is_none() => false,
            // New code may add a flattened map, but must not drop what an old one holds.
            (0, 0) => ours.keeps_any_name() && (theirs.keeps_any_name() || writer == Side::Old),
            (written, read) => read >= written || is_new_variant(name, object, ours, theirs),
        }
    }
}

/// A value that the released code knows, and that the new code's `echo` keeps as an unknown one.
pub fn forgotten(
    message: &Message,
    echo: &Message,
    old_schema: &Value,
    new_schema: &Value,
) -> Option<Break> {
    let count = |of: &Message, name: &String| of.unknown.iter().filter(|it| *it == name).count();
    let is_open =
        |node: &&Value| node.get("x-extensible-enum").or(node.get("x-unknown-variant")).is_some();
    let mut names = echo.unknown.iter().filter(|name| count(echo, name) > count(message, name));
    names.find_map(|name| {
        places_of(name, &message.value, &Path::default()).into_iter().find_map(|path| {
            let ours = View::along(old_schema, &message.value, &path);
            let is_it = lists(&ours.last()?.nodes, name)
                && subschemas(new_schema, &path).iter().any(is_open);
            is_it.then(|| Break::of_forgotten(&ours, message, &path, name))
        })
    })
}

/// Where `value` holds a variant called `name`.
fn places_of(name: &str, value: &Value, path: &Path) -> Vec<Path> {
    let mut found = Vec::from_iter((variant_name(value) == Some(name)).then(|| path.clone()));
    for (key, member) in value.as_object().into_iter().flatten() {
        found.extend(places_of(name, member, &path.then(Segment::Property(key.clone()))));
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        found.extend(places_of(name, item, &path.then(Segment::Item(index))));
    }
    found
}

/// Whether `name` belongs to a variant that the reader lacks, of an enum that both sides have.
/// Under a flattened `Option` the reader takes such a variant for `None`.
fn is_new_variant(name: &str, object: &Value, ours: &View, theirs: &View) -> bool {
    let known: Vec<_> = theirs.nodes.iter().flat_map(|node| tree::branches(node)).collect();
    let is_known = |branch| {
        let label = label(ours.root, branch);
        !label.is_empty() && known.iter().any(|other| self::label(theirs.root, other) == label)
    };
    ours.nodes.iter().any(|union| {
        let is_it = |branch| {
            label(ours.root, branch).iter().any(|(part, _)| *part == name)
                && resembles(ours.root, branch, object)
                && !is_known(branch)
        };
        tree::branches(union).any(is_it) && tree::branches(union).any(is_known)
    })
}

/// What names a variant: its tags, or else its only required property.
fn label<'a>(root: &'a Value, branch: &'a Value) -> Vec<(&'a str, &'a str)> {
    let tags = tree::tags(root, branch);
    match tree::strings(branch, "required")[..] {
        [only] if tags.is_empty() => vec![(only, "")],
        _ => tags.into_iter().map(|(name, value)| (name.as_str(), value)).collect(),
    }
}
