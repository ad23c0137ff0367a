//! What differs between the released and the present text of a Rust file.

use std::collections::{BTreeMap, BTreeSet};

use quote::ToTokens;
use syn::Item;

use super::items::impl_header;
use super::reached::Reached;

/// Each item of these Rust files, spelt as in `Reached::text`.
pub fn items_in(sources: &[String]) -> anyhow::Result<BTreeSet<String>> {
    crate::compiled::with_parser_stack(|| {
        let files = sources.iter().filter_map(|source| syn::parse_file(source).ok());
        let mut pending: Vec<Item> = files.flat_map(|file| file.items).collect();
        let mut texts = BTreeSet::new();
        while let Some(item) = pending.pop() {
            if let Item::Mod(module) = item {
                pending.extend(module.content.into_iter().flat_map(|(_, items)| items));
                continue;
            }
            let mut reached = Reached::default();
            reached.read(&item.to_token_stream().to_string());
            texts.insert(reached.text);
        }
        texts
    })
}

/// Whether a `use` differs or an item is gone. Untouched code can then mean something else.
pub fn names_may_differ(released: &str, now: &str) -> anyhow::Result<bool> {
    crate::compiled::with_parser_stack(|| {
        let (before, after) = (Names::of(released), Names::of(now));
        let is_gone = |(name, count): (&String, &usize)| {
            after.items.get(name).is_none_or(|left| left < count)
        };
        before.imports != after.imports || before.items.iter().any(is_gone)
    })
}

/// What a file imports and defines, each after the inline modules that hold it.
#[derive(Default)]
struct Names {
    imports: BTreeSet<String>,
    /// Counted, since impls and items under `cfg` can share a name.
    items: BTreeMap<String, usize>,
}

impl Names {
    fn of(source: &str) -> Self {
        let mut names = Self::default();
        if let Ok(file) = syn::parse_file(source) {
            names.add("", &file.items);
        }
        names
    }

    fn add(&mut self, module: &str, items: &[Item]) {
        for item in items {
            let name = match item {
                Item::Const(syn::ItemConst { ident, .. })
                | Item::Enum(syn::ItemEnum { ident, .. })
                | Item::Fn(syn::ItemFn { sig: syn::Signature { ident, .. }, .. })
                | Item::Macro(syn::ItemMacro { ident: Some(ident), .. })
                | Item::Static(syn::ItemStatic { ident, .. })
                | Item::Struct(syn::ItemStruct { ident, .. })
                | Item::Trait(syn::ItemTrait { ident, .. })
                | Item::Type(syn::ItemType { ident, .. }) => ident.to_token_stream(),
                Item::Mod(syn::ItemMod { ident, content: Some((_, inner)), .. }) => {
                    self.add(&format!("{module}{ident}::"), inner);
                    ident.to_token_stream()
                }
                Item::Impl(block) => impl_header(block),
                _ => item.to_token_stream(),
            };
            let mut spelt = Reached { text: module.to_owned(), ..Reached::default() };
            spelt.read(&name.to_string());
            if matches!(item, Item::Use(_)) {
                self.imports.insert(spelt.text);
            } else {
                *self.items.entry(spelt.text).or_default() += 1;
            }
        }
    }
}
