//! Reads `#[outbox(...)]` into the model, going on after a mistake.

use quote::ToTokens;
use syn::meta::ParseNestedMeta;
use syn::{Attribute, Data, DataStruct, DeriveInput, Fields, LitInt, LitStr, Meta, Path, Token};

use crate::errors::Errors;
use crate::model::{Event, Field, Kind, Options, Role};
use crate::serde_attrs::{self, skip_value};

const STRUCT_OPTIONS: [&str; 6] = ["name", "aggregate", "version", "kind", "deprecated", "crate"];
const FIELD_OPTIONS: [&str; 2] = ["key", "sequence"];

pub fn event<'a>(input: &'a DeriveInput, errors: &mut Errors) -> Event<'a> {
    let mut reader = Reader { errors, has_unread_options: false };
    let options = reader.struct_options(&input.attrs);
    let serde = serde_attrs::container(&input.attrs);
    let fields = match &input.data {
        Data::Struct(DataStruct { fields: Fields::Named(fields), .. }) => {
            let read = |field: &'a syn::Field| {
                let ident = field.ident.as_ref()?;
                Some(Field {
                    ident,
                    ty: &field.ty,
                    serde: serde_attrs::field(ident, &field.attrs, &serde),
                    marks: reader.field_marks(&field.attrs),
                })
            };
            Some(fields.named.iter().filter_map(read).collect())
        }
        _ => None,
    };
    Event { input, options, serde, fields, has_unread_options: reader.has_unread_options }
}

struct Reader<'a> {
    errors: &'a mut Errors,
    has_unread_options: bool,
}

impl Reader<'_> {
    fn struct_options(&mut self, attributes: &[Attribute]) -> Options {
        let mut options = Options::default();
        self.for_each_option(attributes, &STRUCT_OPTIONS, |name, option| {
            if options.written.contains(&name) {
                return Err(mistake(&option.path, format!("`{name}` is given twice; keep one")));
            }
            options.written.push(name);
            match name {
                "name" => options.name = Some(text(option, r#"name = "OrderPlaced""#)?),
                "aggregate" => options.aggregate = Some(text(option, r#"aggregate = "order""#)?),
                "version" => options.version = Some(version(option)?),
                "kind" => options.kind = Some(kind(option)?),
                "deprecated" => options.deprecated = Some(deprecation_note(option)?),
                _ => options.library = Some(library_path(option)?),
            }
            Ok(())
        });
        options
    }

    fn field_marks(&mut self, attributes: &[Attribute]) -> Vec<(Role, Path)> {
        let mut marks = Vec::new();
        self.for_each_option(attributes, &FIELD_OPTIONS, |name, option| {
            let role = if name == "key" { Role::Key } else { Role::Sequence };
            marks.push((role, option.path.clone()));
            if has_value(option) {
                let message = format!("`{name}` takes no value; write `#[outbox({name})]`");
                return Err(mistake(&option.path, message));
            }
            Ok(())
        });
        marks
    }

    fn for_each_option(
        &mut self,
        attributes: &[Attribute],
        allowed: &[&'static str],
        mut read: impl FnMut(&'static str, &ParseNestedMeta) -> syn::Result<()>,
    ) {
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("outbox")) {
            if !matches!(attribute.meta, Meta::List(_)) {
                self.has_unread_options = true;
                let message = format!("write `#[outbox(...)]` with {}", one_of(allowed));
                self.errors.at(attribute, message);
                continue;
            }
            let parsed = attribute.parse_nested_meta(|option| {
                let outcome = match allowed.iter().find(|name| option.path.is_ident(name)) {
                    Some(name) => read(name, &option).and_then(|()| expect_end(&option)),
                    None => Err(self.unknown_option(&option.path, allowed)),
                };
                outcome.or_else(|error| {
                    self.errors.push(error);
                    skip_value(&option)
                })
            });
            if let Err(error) = parsed {
                self.has_unread_options = true;
                self.errors.push(error);
            }
        }
    }

    fn unknown_option(&mut self, path: &Path, allowed: &[&str]) -> syn::Error {
        let name = path.to_token_stream().to_string();
        let near = allowed.iter().find(|known| strsim::damerau_levenshtein(known, &name) <= 2);
        let meant = if FIELD_OPTIONS.contains(&name.as_str()) {
            format!("`{name}` belongs on a field; put `#[outbox({name})]` above that field")
        } else if STRUCT_OPTIONS.contains(&name.as_str()) {
            format!("`{name}` belongs on the struct; move it to the struct's `#[outbox(...)]`")
        } else if let Some(near) = near {
            format!("unknown option `{name}`; did you mean `{near}`?")
        } else {
            return mistake(path, format!("unknown option `{name}`; expected {}", one_of(allowed)));
        };
        self.has_unread_options = true;
        mistake(path, meant)
    }
}

fn mistake(place: impl ToTokens, message: impl std::fmt::Display) -> syn::Error {
    syn::Error::new_spanned(place, message)
}

fn one_of(options: &[&str]) -> String {
    format!("one of `{}`", options.join("`, `"))
}

fn has_value(option: &ParseNestedMeta) -> bool {
    !option.input.is_empty() && !option.input.peek(Token![,])
}

fn expect_end(option: &ParseNestedMeta) -> syn::Result<()> {
    if has_value(option) {
        return Err(option.input.error("expected a comma before the next option"));
    }
    Ok(())
}

fn value<T: syn::parse::Parse>(option: &ParseNestedMeta, example: &str) -> syn::Result<T> {
    let message = || format!("expected a value such as `{example}`");
    let input = option.value().map_err(|_| mistake(&option.path, message()))?;
    input.parse().map_err(|error: syn::Error| syn::Error::new(error.span(), message()))
}

fn text(option: &ParseNestedMeta, example: &str) -> syn::Result<LitStr> {
    value(option, example)
}

fn version(option: &ParseNestedMeta) -> syn::Result<u32> {
    let literal: LitInt = value(option, "version = 1")?;
    // Capped so that every consumer's language and an `integer` column can hold it.
    match literal.base10_parse::<i32>().map(u32::try_from) {
        Ok(Ok(version @ 1..)) => Ok(version),
        _ => Err(mistake(literal, "a version is from 1 to 2147483647; start with `version = 1`")),
    }
}

fn kind(option: &ParseNestedMeta) -> syn::Result<Kind> {
    let literal = text(option, r#"kind = "snapshot""#)?;
    match literal.value().as_str() {
        "delta" => Ok(Kind::Delta),
        "snapshot" => Ok(Kind::Snapshot),
        _ => Err(mistake(
            literal,
            r#"`kind` is "delta" (each event counts) or "snapshot" (a newer one supersedes)"#,
        )),
    }
}

fn deprecation_note(option: &ParseNestedMeta) -> syn::Result<String> {
    if !has_value(option) {
        return Ok(String::new());
    }
    Ok(text(option, r#"deprecated = "use version 2""#)?.value())
}

fn library_path(option: &ParseNestedMeta) -> syn::Result<Path> {
    let literal = text(option, r#"crate = "::outbox""#)?;
    let message = r#"`crate` is the path of the library, such as `crate = "::outbox"`"#;
    literal.parse().map_err(|_| mistake(&literal, message))
}
