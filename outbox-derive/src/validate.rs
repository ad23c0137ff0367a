//! The rules that an event must follow, a function each.

use syn::{GenericArgument, PathArguments, Type};

use crate::errors::Errors;
use crate::model::{Event, Role};

/// Kafka allows 249 characters in a topic, and `outbox.event.` takes 13.
const MAX_AGGREGATE_LENGTH: usize = 236;
/// `<name>.v2147483647.json` must fit in the 255 bytes of a file name.
const MAX_NAME_LENGTH: usize = 239;
const ENVELOPE_FIELDS: [&str; 2] = ["type", "version"];

pub fn event(event: &Event, errors: &mut Errors) {
    is_a_struct_with_named_fields(event, errors);
    is_not_generic(event, errors);
    has_aggregate_version_and_key(event, errors);
    names_suit_kafka_and_files(event, errors);
    leaves_the_envelope_alone(event, errors);
    for role in [Role::Key, Role::Sequence] {
        marks_one_field_at_most(event, role, errors);
        marked_field_is_always_written(event, role, errors);
        marked_field_has_a_usable_type(event, role, errors);
    }
}

fn is_a_struct_with_named_fields(event: &Event, errors: &mut Errors) {
    if event.fields.is_none() {
        errors.at(
            &event.input.ident,
            "an event is a struct with named fields; make this type a field of one, \
             or declare one event for each variant",
        );
    } else if let Some(transparent) = &event.serde.transparent {
        errors.at(transparent, "an event is written as a JSON object; remove `transparent`");
    }
}

fn is_not_generic(event: &Event, errors: &mut Errors) {
    if !event.input.generics.params.is_empty() {
        errors.at(
            &event.input.generics,
            "an event cannot be generic, because one name and version has one schema; \
             declare a struct with owned, concrete fields for each shape",
        );
    }
}

fn has_aggregate_version_and_key(event: &Event, errors: &mut Errors) {
    if event.has_unread_options {
        return;
    }
    let ident = &event.input.ident;
    for (option, example) in [("aggregate", r#""order""#), ("version", "1")] {
        if !event.options.written.contains(&option) {
            errors.at(ident, format!("missing `{option}`; add `#[outbox({option} = {example})]`"));
        }
    }
    if event.fields.is_some() && event.marked(Role::Key).next().is_none() {
        errors.at(ident, "missing key; put `#[outbox(key)]` on the field with the aggregate's id");
    }
}

fn names_suit_kafka_and_files(event: &Event, errors: &mut Errors) {
    if let Some(aggregate) = &event.options.aggregate
        && let Some(fault) = name_fault(&aggregate.value(), MAX_AGGREGATE_LENGTH)
    {
        errors.at(aggregate, format!("the aggregate names a Kafka topic and a folder, so {fault}"));
    }
    if let Some(fault) = name_fault(&event.name(), MAX_NAME_LENGTH) {
        let message = format!("the event's name is also a file name, so {fault}");
        match &event.options.name {
            Some(name) => errors.at(name, message),
            None => errors
                .at(&event.input.ident, format!(r#"{message}; set `#[outbox(name = "...")]`"#)),
        }
    }
}

fn name_fault(name: &str, max_length: usize) -> Option<String> {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    if name.is_empty() {
        Some("it cannot be empty".to_owned())
    } else if let Some(letter) = name.chars().find(|letter| !is_allowed(*letter)) {
        Some(format!("it cannot hold {letter:?}; use ASCII letters, digits, `.`, `_` and `-`"))
    } else if name.len() > max_length {
        Some(format!("it must be at most {max_length} characters long, not {}", name.len()))
    } else if name.starts_with('.') || name.ends_with('.') {
        Some("it cannot start or end with a dot".to_owned())
    } else if is_windows_device(name) {
        Some(format!("it cannot be `{name}`, which Windows reserves; choose another word"))
    } else {
        None
    }
}

/// Git on Windows cannot check out a path with such a part, whatever its extension.
fn is_windows_device(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).to_ascii_lowercase();
    matches!(
        stem.as_bytes(),
        b"con"
            | b"prn"
            | b"aux"
            | b"nul"
            | [b'c', b'o', b'm', b'1'..=b'9']
            | [b'l', b'p', b't', b'1'..=b'9']
    )
}

fn leaves_the_envelope_alone(event: &Event, errors: &mut Errors) {
    if let Some(tag) = &event.serde.tag
        && ENVELOPE_FIELDS.contains(&tag.value().as_str())
    {
        errors.at(tag, format!("the envelope already writes `{}`; remove `tag`", tag.value()));
    }
    for field in event.fields.iter().flatten().filter(|field| field.serde.hidden_by.is_none()) {
        let name = &field.serde.wire_name;
        if ENVELOPE_FIELDS.contains(&name.as_str()) {
            let message = format!(
                "`{name}` belongs to the envelope; give this field another name on the wire, \
                 such as `#[serde(rename = \"entity_{name}\")]`"
            );
            match &field.serde.rename {
                Some(rename) => errors.at(rename, message),
                None => errors.at(field.ident, message),
            }
        }
    }
}

fn marks_one_field_at_most(event: &Event, role: Role, errors: &mut Errors) {
    let mut marked = event.marked(role);
    let Some((first, _)) = marked.next() else { return };
    for (_, mark) in marked {
        let (role, first) = (role.option(), first.ident);
        errors.at(
            mark,
            format!("`{first}` is already the {role}, and there is only one; remove this"),
        );
    }
}

fn marked_field_is_always_written(event: &Event, role: Role, errors: &mut Errors) {
    for (field, _) in event.marked(role) {
        if let Some(option) = field.serde.hidden_by.as_ref().or(field.serde.omitted_by.as_ref()) {
            let role = role.option();
            errors.at(option, format!("the {role} must be in every payload; remove this option"));
        }
    }
}

/// Catches the types that are plainly wrong. A macro cannot see through aliases and newtypes,
/// so `generate` checks the schema and `encode` checks each value.
fn marked_field_has_a_usable_type(event: &Event, role: Role, errors: &mut Errors) {
    const NEVER: [&str; 8] =
        ["bool", "f32", "f64", "Vec", "HashMap", "BTreeMap", "HashSet", "BTreeSet"];
    let expected = match role {
        Role::Key => "a string, an integer, a UUID or a newtype of one",
        Role::Sequence => "an integer or a newtype of one",
    };
    for (field, _) in event.marked(role) {
        let fault = match type_name(field.ty).as_deref() {
            Some("Option") => "cannot be optional",
            Some(name) if NEVER.contains(&name) => "cannot have this type",
            Some("String" | "str" | "char" | "Uuid") if role == Role::Sequence => "must count",
            _ => continue,
        };
        errors.at(field.ty, format!("the {} {fault}; use {expected}", role.option()));
    }
}

/// The last word of a type's path, looking through the wrappers that serde leaves no trace of.
fn type_name(ty: &Type) -> Option<String> {
    let last = match ty {
        Type::Group(group) => return type_name(&group.elem),
        Type::Paren(paren) => return type_name(&paren.elem),
        Type::Path(path) => path.path.segments.last()?,
        _ => return None,
    };
    if ["Box", "Arc", "Rc"].iter().any(|wrapper| last.ident == wrapper)
        && let PathArguments::AngleBracketed(arguments) = &last.arguments
        && let Some(GenericArgument::Type(inner)) = arguments.args.first()
    {
        return type_name(inner);
    }
    Some(last.ident.to_string())
}
