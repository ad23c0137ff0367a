//! The items of the sources by name, to tell which code an event or a field can reach.
//!
//! Where a name could mean several items, all of them count.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use proc_macro2::TokenStream;
use quote::ToTokens;
use serde_json::Value;
use syn::{Item, UseTree, Visibility};

use super::reached::{Mention, Reached};
use super::{Module, macros};

/// The name under which a module's `use a::*` items are kept.
const GLOB: &str = "*";
const MAX_LITERALS: usize = 300;
/// How many items are searched for literals, the nearest first.
const MAX_SEARCHED: usize = 60;

#[derive(Default)]
pub struct Items {
    /// The module and the text of each.
    all: Vec<(usize, String)>,
    /// The file of each of `all`.
    files: Vec<PathBuf>,
    /// The files whose `pub use` passes a name on. A glob is known by its module's name.
    re_exports: HashMap<String, BTreeSet<PathBuf>>,
    /// The items that give a name its meaning, each with the module that has the name.
    definitions: HashMap<String, Vec<(usize, Vec<String>)>>,
    /// The impls that have a name in their header.
    impls: HashMap<String, Vec<usize>>,
    module_names: HashSet<String>,
    /// The words in the calls of macros, any of which such a call may define.
    pub given_to_macros: HashSet<String>,
    /// For each `use a::B as C` in any module, the name that `C` stands for.
    renamed: HashMap<String, BTreeSet<String>>,
}

impl Items {
    pub fn add(&mut self, item: &Item, module: usize, path: &[String], file: &Path) {
        if let Item::Use(import) = item
            && !matches!(import.vis, Visibility::Inherited)
        {
            self.add_re_exports(&import.tree, path, file);
        }
        let index = self.all.len();
        let mut define = |name: String, home: &[String]| {
            self.definitions.entry(name).or_default().push((index, home.to_vec()));
        };
        match item {
            Item::Const(syn::ItemConst { ident, .. })
            | Item::Enum(syn::ItemEnum { ident, .. })
            | Item::Macro(syn::ItemMacro { ident: Some(ident), .. })
            | Item::Static(syn::ItemStatic { ident, .. })
            | Item::Struct(syn::ItemStruct { ident, .. })
            | Item::Type(syn::ItemType { ident, .. }) => define(ident.to_string(), path),
            Item::Fn(function) => {
                let name = function.sig.ident.to_string();
                // `with = "module"` names these two through their module.
                if let ("serialize" | "deserialize", [outer @ .., own]) = (name.as_str(), path) {
                    define(own.clone(), outer);
                }
                define(name, path);
            }
            Item::Trait(whole) => {
                define(whole.ident.to_string(), path);
                for inner in &whole.items {
                    if let syn::TraitItem::Fn(method) = inner {
                        define(format!(".{}", method.sig.ident), path);
                    }
                }
            }
            // It may define any name that it is given.
            Item::Macro(call) => {
                let words = BTreeSet::from_iter(macros::words(call.mac.tokens.clone()));
                self.given_to_macros.extend(words.iter().cloned());
                words.into_iter().for_each(|word| define(word, path));
            }
            Item::Use(import) if import.tree.to_token_stream().to_string().contains(GLOB) => {
                define(GLOB.to_owned(), path);
            }
            Item::Impl(block) => {
                for word in macros::words(impl_header(block)) {
                    self.impls.entry(word).or_default().push(index);
                }
            }
            _ => return,
        }
        self.all.push((module, item.to_token_stream().to_string()));
        self.files.push(file.to_owned());
    }

    fn add_re_exports(&mut self, tree: &UseTree, path: &[String], file: &Path) {
        let names = match tree {
            UseTree::Path(step) => return self.add_re_exports(&step.tree, path, file),
            UseTree::Group(group) => {
                return group.items.iter().for_each(|it| self.add_re_exports(it, path, file));
            }
            UseTree::Name(name) => vec![name.ident.to_string()],
            UseTree::Rename(rename) => vec![rename.rename.to_string()],
            UseTree::Glob(_) => match path {
                [root] => vec![root.clone(), "crate".to_owned()],
                _ => Vec::from_iter(path.last().cloned()),
            },
        };
        for name in names {
            self.re_exports.entry(name).or_default().insert(file.to_owned());
        }
    }

    pub fn add_module(&mut self, module: &Module) {
        self.module_names.extend(module.path.last().cloned());
        for (name, import) in &module.imports {
            if let Some(original) = import.path.last().filter(|it| *it != name) {
                self.renamed.entry(name.clone()).or_default().insert(original.clone());
            }
        }
    }

    /// The literals in the code that `starts` reach. Each is a module, and code within it.
    pub fn literals(&self, modules: &[Module], starts: Vec<(usize, String)>) -> Vec<Value> {
        let mut literals = self.walk(modules, starts, MAX_SEARCHED).literals;
        literals.truncate(MAX_LITERALS);
        literals
    }

    pub fn reach(&self, modules: &[Module], module: usize, name: &str) -> Reached {
        let mut reached = self.walk(modules, vec![(module, name.to_owned())], usize::MAX);
        let passing_on = reached.text.split(' ').filter_map(|word| self.re_exports.get(word));
        reached.files.extend(passing_on.flatten().cloned());
        reached
    }

    fn walk(&self, modules: &[Module], starts: Vec<(usize, String)>, limit: usize) -> Reached {
        let mut pending: VecDeque<_> = starts.iter().collect();
        let (mut seen, mut reached) = (BTreeSet::new(), Reached::default());
        while let Some((module, text)) = pending.pop_front() {
            let here = &modules[*module];
            let mut found = self.defined(GLOB, |home| home == here.path);
            for mention in reached.read(text) {
                found.extend(self.resolve(modules, here, &mention, &mut reached.text));
            }
            found.retain(|index| seen.len() < limit && seen.insert(*index));
            reached.files.extend(found.iter().filter_map(|&it| self.files.get(it)).cloned());
            pending.extend(found.into_iter().map(|index| &self.all[index]));
        }
        reached
    }

    /// The items that a mention in the module `here` may mean, and their impls. An import that it
    /// goes through joins `text`.
    fn resolve(
        &self,
        modules: &[Module],
        here: &Module,
        mention: &Mention,
        text: &mut String,
    ) -> Vec<usize> {
        let everywhere = |name: &str| -> Vec<usize> {
            let originals = self.renamed.get(name).into_iter().flatten().map(String::as_str);
            let names = originals.chain([name]);
            names.flat_map(|it| self.with_impls(modules, it, self.defined(it, |_| true))).collect()
        };
        match mention {
            Mention::Anywhere(name) => everywhere(name),
            Mention::Qualified(outer, name) => {
                let outer = here.imports.get(outer).and_then(|it| it.path.last()).unwrap_or(outer);
                let is_local = ["crate", "self", "super"].contains(&outer.as_str())
                    || self.module_names.contains(outer);
                let inside = self.defined(name, |home| {
                    home.len() > 1
                        && home[..home.len() - 1] == here.path
                        && home.last() == Some(outer)
                });
                match is_local {
                    true if inside.is_empty() => everywhere(name),
                    true => self.with_impls(modules, name, inside),
                    false => Vec::new(),
                }
            }
            Mention::Plain(name) => {
                let own = self.defined(name, |home| home == here.path);
                if let Some(import) = here.imports.get(name) {
                    text.extend(import.path.iter().flat_map(|step| [step, " "]));
                    return [everywhere(import.path.last().unwrap_or(name)), own].concat();
                }
                if !own.is_empty() || self.defined(GLOB, |home| home == here.path).is_empty() {
                    return self.with_impls(modules, name, own);
                }
                let outer = self
                    .defined(name, |home| here.path.split_last().is_some_and(|it| it.1 == home));
                if outer.is_empty() {
                    everywhere(name)
                } else {
                    self.with_impls(modules, name, outer)
                }
            }
        }
    }

    fn defined(&self, name: &str, is_home: impl Fn(&[String]) -> bool) -> Vec<usize> {
        let all = self.definitions.get(name).into_iter().flatten();
        all.filter(|(_, home)| is_home(home)).map(|(index, _)| *index).collect()
    }

    /// Adds the impls from whose module `name` can mean one of `found`.
    fn with_impls(&self, modules: &[Module], name: &str, mut found: Vec<usize>) -> Vec<usize> {
        let is_theirs = |index: &&usize| {
            let (module, text) = &self.all[**index];
            let there = &modules[*module];
            let beside = self.defined(name, |home| home == there.path);
            let is_in_sight = || {
                there.imports.contains_key(name)
                    || !self.defined(GLOB, |home| home == there.path).is_empty()
                    || text.contains(&format!(":: {name}"))
            };
            !found.is_empty()
                && (beside.iter().any(|it| found.contains(it))
                    || beside.is_empty() && is_in_sight())
        };
        let impls: Vec<_> = self.impls.get(name).into_iter().flatten().filter(is_theirs).collect();
        found.extend(impls);
        found
    }
}

/// The type and the trait of an impl.
pub(super) fn impl_header(block: &syn::ItemImpl) -> TokenStream {
    let mut header = block.self_ty.to_token_stream();
    header.extend(block.trait_.as_ref().map(|it| it.0.to_token_stream()));
    header
}
