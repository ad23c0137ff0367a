//! Runs typify, and mends what would not compile.

use std::collections::BTreeSet;
use std::panic;

use anyhow::{Result, anyhow};
use quote::{ToTokens, format_ident};
use serde_json::{Map, Value, json};
use syn::{Attribute, Field, Fields, Item, Meta, parse_quote};
use typify::{TypeSpace, TypeSpaceSettings, UnknownPolicy};

/// The source of a type for each definition.
pub fn generate(definitions: Map<String, Value>) -> Result<String> {
    // typify panics at a schema that it does not expect.
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let generated = panic::catch_unwind(|| source_of(definitions));
    panic::set_hook(hook);
    generated.unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        Err(anyhow!("typify failed: {}", text.or(panic.downcast_ref().copied()).unwrap_or("")))
    })
}

fn source_of(definitions: Map<String, Value>) -> Result<String> {
    let mut settings = TypeSpaceSettings::default();
    settings
        .with_derive("PartialEq".to_owned())
        .with_map_type("::std::collections::BTreeMap")
        .with_unknown_crates(UnknownPolicy::Allow);
    let mut types = TypeSpace::new(&settings);
    types.add_root_schema(serde_json::from_value(json!({"definitions": definitions}))?)?;
    let mut file: syn::File = syn::parse2(types.to_stream())?;
    let is_error_module = |item: &Item| matches!(item, Item::Mod(it) if it.ident == "error");
    let mut others = file.items.iter().filter(|item| !is_error_module(item));
    if !others.any(|item| item.to_token_stream().to_string().contains("ConversionError")) {
        file.items.retain(|item| !is_error_module(item));
    }
    for item in &mut file.items {
        match item {
            Item::Struct(it) => {
                derive_schema(&mut it.attrs);
                tell_apart(&mut it.fields);
            }
            Item::Enum(it) => {
                derive_schema(&mut it.attrs);
                it.variants.iter_mut().for_each(|it| tell_apart(&mut it.fields));
            }
            // A default names the enum inside an `OpenEnum` without a path.
            Item::Mod(module) if module.ident == "defaults" => {
                if let Some((_, items)) = &mut module.content {
                    items.insert(0, parse_quote! { use super::*; });
                }
            }
            _ => {}
        }
    }
    Ok(prettyplease::unparse(&file))
}

/// Asked for this derive, typify would write some impls itself, for schemars 0.8.
fn derive_schema(attributes: &mut Vec<Attribute>) {
    let own = attributes.iter().position(|attribute| attribute.path().is_ident("derive"));
    attributes.insert(own.unwrap_or(0), parse_quote!(#[derive(::schemars::JsonSchema)]));
}

/// typify gives `orderId` and `order_id` one name. The one that is renamed anyway gets a suffix.
fn tell_apart(fields: &mut Fields) {
    let (free, fixed): (Vec<_>, Vec<_>) = fields.iter_mut().partition(|it| has_own_wire_name(it));
    let mut taken: BTreeSet<_> = fixed.iter().filter_map(|field| field.ident.clone()).collect();
    for name in free.into_iter().filter_map(|field| field.ident.as_mut()) {
        while !taken.insert(name.clone()) {
            *name = format_ident!("{name}_");
        }
    }
}

fn has_own_wire_name(field: &Field) -> bool {
    field.attrs.iter().any(|attribute| {
        let Meta::List(options) = &attribute.meta else { return false };
        ["rename", "flatten"].iter().any(|it| options.tokens.to_string().starts_with(it))
    })
}
