//! The few `#[serde]` options that decide what a field is called on the wire.
//!
//! Mistakes in these attributes are left for serde to report.

use proc_macro2::TokenTree;
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::{Attribute, Ident, LitStr, Path, Token, token};

#[derive(Default)]
pub struct SerdeContainer {
    pub rename_all: Option<LitStr>,
    pub tag: Option<LitStr>,
    pub transparent: Option<Path>,
}

pub struct SerdeField {
    /// The name that is written.
    pub wire_name: String,
    pub rename: Option<LitStr>,
    /// `skip`, `skip_serializing` or `flatten`: the field never appears under its name.
    pub hidden_by: Option<Path>,
    /// `skip_serializing_if`: the field is sometimes left out.
    pub omitted_by: Option<Path>,
}

pub fn container(attributes: &[Attribute]) -> SerdeContainer {
    let mut serde = SerdeContainer::default();
    for_each_option(attributes, |option| {
        if option.path.is_ident("rename_all") {
            serde.rename_all = written_name(option)?;
        } else if option.path.is_ident("tag") {
            serde.tag = written_name(option)?;
        } else if option.path.is_ident("transparent") {
            serde.transparent = Some(option.path.clone());
        }
        Ok(())
    });
    serde
}

pub fn field(ident: &Ident, attributes: &[Attribute], container: &SerdeContainer) -> SerdeField {
    let (mut rename, mut hidden_by, mut omitted_by) = (None, None, None);
    for_each_option(attributes, |option| {
        let is = |name: &str| option.path.is_ident(name);
        if is("rename") {
            rename = written_name(option)?;
        } else if is("skip") || is("skip_serializing") || is("flatten") {
            hidden_by = Some(option.path.clone());
        } else if is("skip_serializing_if") {
            omitted_by = Some(option.path.clone());
        }
        Ok(())
    });
    let rust_name = ident.unraw().to_string();
    let wire_name = match (&rename, &container.rename_all) {
        (Some(name), _) => name.value(),
        (None, Some(rule)) => apply_rename_all(&rule.value(), &rust_name),
        (None, None) => rust_name,
    };
    SerdeField { wire_name, rename, hidden_by, omitted_by }
}

fn for_each_option(
    attributes: &[Attribute],
    mut visit: impl FnMut(&ParseNestedMeta) -> syn::Result<()>,
) {
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("serde")) {
        let _ = attribute.parse_nested_meta(|option| {
            visit(&option)?;
            skip_value(&option)
        });
    }
}

/// Moves past whatever is left of one option, so that the next can be read.
pub fn skip_value(option: &ParseNestedMeta) -> syn::Result<()> {
    while !option.input.is_empty() && !option.input.peek(Token![,]) {
        option.input.parse::<TokenTree>()?;
    }
    Ok(())
}

/// Reads `= "name"`, or the `serialize` half of `(serialize = "a", deserialize = "b")`.
fn written_name(option: &ParseNestedMeta) -> syn::Result<Option<LitStr>> {
    if !option.input.peek(token::Paren) {
        return option.value()?.parse().map(Some);
    }
    let mut written = None;
    option.parse_nested_meta(|half| {
        let name = half.value()?.parse()?;
        if half.path.is_ident("serialize") {
            written = Some(name);
        }
        Ok(())
    })?;
    Ok(written)
}

/// Case crates also split words at digits and capitals. serde splits at underscores alone.
fn apply_rename_all(rule: &str, name: &str) -> String {
    let with_first = |word: &str, change: fn(&char) -> char| {
        let mut letters = word.chars();
        letters.next().as_ref().map(change).into_iter().chain(letters).collect::<String>()
    };
    let pascal = || -> String {
        name.split('_').map(|word| with_first(word, char::to_ascii_uppercase)).collect()
    };
    match rule {
        "UPPERCASE" | "SCREAMING_SNAKE_CASE" => name.to_ascii_uppercase(),
        "PascalCase" => pascal(),
        "camelCase" => with_first(&pascal(), char::to_ascii_lowercase),
        "kebab-case" => name.replace('_', "-"),
        "SCREAMING-KEBAB-CASE" => name.replace('_', "-").to_ascii_uppercase(),
        _ => name.to_owned(),
    }
}
