//! Walks each target's modules, as the compiler would but with every `cfg` left open.

use std::collections::HashMap;
use std::mem;
use std::path::{Path, PathBuf};

use outbox_diagnostics::Location;
use outbox_store::files;
use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::{Attribute, Ident, Item, Meta, UseTree};

use super::cfg::{self, Cfg};
use super::literals::Literals;
use super::members::Member;
use super::{Form, Import, Module, Site, Sources, TypeDef, macros};
use crate::workspace::Workspace;

const DERIVE: &str = "OutboxEvent";
/// The functions that make a value. They are indexed under their type's name.
const MAKERS: [&str; 6] = ["default", "deserialize", "from_str", "new", "parse", "try_from"];
/// Longer functions do more than give a default.
const MAX_STATEMENTS: usize = 8;
/// Macros that call one another could double the list at each level.
const MAX_CONDITIONS: usize = 256;

pub fn workspace(workspace: &Workspace) -> Sources {
    let mut scanner = Scanner {
        workspace,
        sources: Sources::default(),
        macro_calls: Vec::new(),
        macro_bodies: Vec::new(),
        open_files: Vec::new(),
        place: Place::default(),
    };
    for (target, details) in workspace.targets.iter().enumerate() {
        scanner.place = Place { target, ..Place::default() };
        scanner.enter_module(details.name.replace('-', "_"));
        scanner.read_file(&details.source, parent(&details.source));
    }
    scanner.finish()
}

struct Scanner<'a> {
    workspace: &'a Workspace,
    sources: Sources,
    /// The words of each call. Which declare events is known once all macros have been seen.
    macro_calls: Vec<(Vec<String>, Site)>,
    macro_bodies: Vec<MacroBody>,
    open_files: Vec<PathBuf>,
    place: Place,
}

/// A `macro_rules!`.
struct MacroBody {
    /// With its `!`.
    name: String,
    words: Vec<String>,
    conditions: Vec<Cfg>,
}

#[derive(Clone, Default)]
struct Place {
    target: usize,
    module: Option<usize>,
    cfg: Option<Cfg>,
    /// Relative to the workspace.
    file: PathBuf,
    /// Where `mod name;` looks for its file.
    child_folder: PathBuf,
    /// What `#[path]` is relative to.
    path_folder: PathBuf,
    is_in_block: bool,
    is_in_macro: bool,
}

impl Scanner<'_> {
    fn finish(mut self) -> Sources {
        let mut declaring: Vec<MacroBody> = Vec::new();
        // `None` if these words declare no event. Otherwise, the conditions of the macros they call.
        let declares = |words: &[String], declaring: &[MacroBody]| {
            let has = |wanted: &str| words.iter().any(|word| word == wanted);
            let called: Vec<_> = declaring.iter().filter(|body| has(&body.name)).collect();
            (has("derive") && (has(DERIVE) || has("outbox")) || !called.is_empty())
                .then(|| called.iter().flat_map(|body| body.conditions.clone()).collect::<Vec<_>>())
        };
        while let Some((index, inherited)) = (self.macro_bodies.iter().enumerate())
            .find_map(|(index, body)| Some((index, declares(&body.words, &declaring)?)))
        {
            let mut body = self.macro_bodies.swap_remove(index);
            body.conditions.extend(inherited);
            body.conditions.truncate(MAX_CONDITIONS);
            declaring.push(body);
        }
        for (words, mut site) in self.macro_calls {
            if let Form::Macro { declares_events, conditions, .. } = &mut site.form
                && let Some(inherited) = declares(&words, &declaring)
            {
                *declares_events = true;
                conditions.extend(inherited);
            }
            self.sources.sites.push(site);
        }
        self.sources.modules.iter().for_each(|module| self.sources.items.add_module(module));
        self.sources
    }

    fn cfg(&self) -> Cfg {
        self.place.cfg.clone().unwrap_or(Cfg::ALWAYS)
    }

    fn module(&self) -> usize {
        self.place.module.unwrap_or_default()
    }

    fn enter_module(&mut self, name: String) {
        let outer = self.place.module.map(|outer| self.sources.modules[outer].path.clone());
        let path = outer.into_iter().flatten().chain([name]).collect();
        let (target, cfg) = (self.place.target, self.cfg());
        self.place.module = Some(self.sources.modules.len());
        self.sources.modules.push(Module { target, path, cfg, imports: HashMap::new() });
    }

    /// A file that is missing or is not Rust is the compiler's to report, if it is built at all.
    fn read_file(&mut self, path: &Path, child_folder: PathBuf) {
        let (Ok(text), Ok(identity)) = (files::read_text(path), path.canonicalize()) else {
            return;
        };
        if self.open_files.contains(&identity) {
            return;
        }
        let outer = self.place.clone();
        self.place.file = self.workspace.relative(path);
        self.place.path_folder = parent(path);
        self.place.child_folder = child_folder;
        self.place.is_in_macro = false;
        match syn::parse_file(&text) {
            Ok(file) => {
                self.place.cfg = Some(self.cfg().and(Cfg::of(&file.attrs)));
                if !file.attrs.is_empty() {
                    let module = self.module();
                    self.sources.modules[module].cfg = self.cfg();
                }
                let is_no_main = |(cfg, meta): &(Cfg, Meta)| {
                    meta.path().is_ident("no_main") && !cfg.depends_on_test(&[])
                };
                if cfg::opened(&file.attrs).iter().any(is_no_main) {
                    self.sources.own_mains.push(self.place.target);
                }
                self.open_files.push(identity);
                file.items.iter().for_each(|item| self.visit_item(item));
                self.open_files.pop();
            }
            Err(error) if text.contains(DERIVE) => {
                let site = self.site(Form::Unparsed, error.span().start().line, Cfg::ALWAYS);
                self.sources.sites.push(site);
            }
            Err(_) => {}
        }
        self.place = outer;
    }

    fn read_module(&mut self, item: &syn::ItemMod) {
        let name = item.ident.unraw().to_string();
        let given: Vec<(Cfg, String)> = cfg::opened(&item.attrs)
            .into_iter()
            .filter(|(_, meta)| meta.path().is_ident("path"))
            .filter_map(|(cfg, meta)| {
                Some((cfg, cfg::text(&meta.require_name_value().ok()?.value)?))
            })
            .collect();
        let folder = self.place.child_folder.join(&name);
        if let Some((_, items)) = &item.content {
            self.enter_module(name);
            let folder =
                given.first().map_or(folder, |given| self.place.path_folder.join(&given.1));
            (self.place.child_folder, self.place.path_folder) = (folder.clone(), folder);
            return items.iter().for_each(|item| self.visit_item(item));
        }
        let otherwise =
            Cfg::Not(Box::new(Cfg::Any(given.iter().map(|each| each.0.clone()).collect())));
        let given = given.into_iter().map(|(cfg, path)| {
            let path = self.place.path_folder.join(path);
            (cfg, parent(&path), path)
        });
        let usual = [folder.with_file_name(format!("{name}.rs")), folder.join("mod.rs")];
        let usual = usual.into_iter().map(|path| (otherwise.clone(), folder.clone(), path));
        for (cfg, folder, path) in
            given.chain(usual).filter(|each| each.2.is_file()).collect::<Vec<_>>()
        {
            let outer = self.place.clone();
            self.place.cfg = Some(self.cfg().and(cfg));
            self.enter_module(name.clone());
            self.read_file(&path, folder);
            self.place = outer;
        }
    }

    fn read_macro(&mut self, call: &syn::Macro) {
        if let Ok(included) = call.parse_body::<syn::LitStr>()
            && call.path.is_ident("include")
        {
            let path = parent(&self.workspace.root.join(&self.place.file)).join(included.value());
            return self.read_file(&path, parent(&path));
        }
        if let Some(arms) = macros::arms(call) {
            for (cfg, items) in arms {
                self.under(cfg, |scanner| items.iter().for_each(|item| scanner.visit_item(item)));
            }
            return;
        }
        let has_events_in_sight = self.read_macro_input(call);
        let mut found = macros::words(call.tokens.clone());
        // In a function, a call by path is far likelier to be a namesake, such as `tracing::event!`.
        let name = call
            .path
            .segments
            .last()
            .filter(|_| !self.place.is_in_block || call.path.segments.len() == 1);
        found.extend(name.map(|last| format!("{}!", last.ident)));
        let last_line = call.delimiter.span().close().end().line;
        let mut conditions = macros::conditions(call.tokens.clone());
        // Those events have sites of their own, so the call needs none.
        if has_events_in_sight {
            found.clear();
            conditions.clear();
        }
        let form = Form::Macro { last_line, declares_events: false, conditions };
        let site = self.site(form, call.bang_token.span.start().line, Cfg::ALWAYS);
        self.macro_calls.push((found, site));
    }

    /// A macro that is given items most likely writes them. Returns whether events are among them.
    fn read_macro_input(&mut self, call: &syn::Macro) -> bool {
        let input = call.parse_body::<syn::File>().ok().filter(|_| !self.place.is_in_block);
        let before = self.sources.sites.len();
        let outer = mem::replace(&mut self.place.is_in_macro, true);
        input.iter().flat_map(|file| &file.items).for_each(|item| self.visit_item(item));
        self.place.is_in_macro = outer;
        self.sources.sites.len() > before
    }

    fn add_type(&mut self, ident: &Ident, member: Member) {
        let name = ident.unraw().to_string();
        let index = self.sources.types.len();
        // The attribute marks an event whatever name the derive was imported under.
        if let Some((version, cfg)) = member.event_version.as_ref().filter(|_| !member.is_enum) {
            let event = Some((member.event_name.clone().unwrap_or_else(|| name.clone()), *version));
            let form = Form::Derive { name: name.clone(), definition: index, event };
            self.sources.sites.push(self.site(form, member.location.line, cfg.clone()));
        }
        // No field of a type outside the block can name this one.
        if !self.place.is_in_block {
            self.sources.types_by_name.entry(name).or_default().push(index);
        }
        self.push_type(ident, member);
    }

    /// No field can name a variant, so it is not indexed by name.
    fn add_event_variant(&mut self, of_enum: &Ident, member: Member) {
        let Some((version, cfg)) = member.event_version.clone() else { return };
        let form = Form::Derive {
            name: of_enum.unraw().to_string(),
            definition: self.sources.types.len(),
            event: member.event_name.clone().map(|name| (name, version)),
        };
        self.sources.sites.push(self.site(form, member.location.line, cfg));
        self.push_type(of_enum, member);
    }

    fn push_type(&mut self, ident: &Ident, member: Member) {
        let (name, module, cfg) = (ident.to_string(), self.module(), self.cfg());
        self.sources.types.push(TypeDef { name, module, cfg, member });
    }

    fn add_imports(&mut self, tree: &UseTree, prefix: &[String]) {
        let with = |ident: &Ident| [prefix, &[ident.unraw().to_string()]].concat();
        let (ident, local) = match tree {
            UseTree::Path(path) => return self.add_imports(&path.tree, &with(&path.ident)),
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_imports(tree, prefix));
            }
            UseTree::Glob(_) => return,
            UseTree::Name(name) => (&name.ident, &name.ident),
            UseTree::Rename(rename) => (&rename.ident, &rename.rename),
        };
        let module = self.module();
        let import = Import { path: with(ident), cfg: self.cfg() };
        let imports = &mut self.sources.modules[module].imports;
        let local = local.unraw().to_string();
        if import.cfg.can_ship() || !imports.contains_key(&local) {
            imports.insert(local, import);
        }
    }

    fn add_literals(&mut self, name: &Ident, gather: impl FnOnce(&mut Literals)) {
        if self.cfg().can_ship() {
            gather(self.sources.literals.entry(name.unraw().to_string()).or_default());
        }
    }

    fn add_function(&mut self, name: &Ident, signature: &syn::Signature, body: &syn::Block) {
        if signature.inputs.len() <= 1 && body.stmts.len() <= MAX_STATEMENTS {
            self.add_literals(name, |literals| literals.visit_block(body));
        }
    }

    fn read_impl(&mut self, item: &syn::ItemImpl) {
        let syn::Type::Path(owner) = &*item.self_ty else { return };
        let Some(owner) = owner.path.segments.last().map(|last| &last.ident) else { return };
        let implemented = item.trait_.as_ref().and_then(|(path, _)| path.segments.last());
        // A project may have a trait of its own by that name.
        let is_info = |inner: &syn::ImplItem| matches!(inner, syn::ImplItem::Const(info) if info.ident == "INFO");
        if implemented.is_some_and(|last| last.ident == DERIVE) && item.items.iter().any(is_info) {
            let site = self.site(Form::HandWritten, owner.span().start().line, Cfg::ALWAYS);
            self.sources.sites.push(site);
        }
        for inner in &item.items {
            match inner {
                syn::ImplItem::Fn(function) => {
                    let name = &function.sig.ident;
                    let name = if MAKERS.iter().any(|maker| name == maker) { owner } else { name };
                    self.add_function(name, &function.sig, &function.block);
                }
                syn::ImplItem::Const(constant) => {
                    self.add_literals(&constant.ident, |each| each.visit_expr(&constant.expr));
                }
                _ => {}
            }
        }
    }

    fn site(&self, form: Form, line: usize, cfg: Cfg) -> Site {
        Site {
            form,
            module: self.module(),
            location: Location { file: self.place.file.clone(), line },
            cfg: self.cfg().and(cfg),
            is_in_block: self.place.is_in_block,
            is_in_macro: self.place.is_in_macro,
        }
    }

    fn under(&mut self, cfg: Cfg, visit: impl FnOnce(&mut Self)) {
        let outer = self.place.clone();
        self.place.cfg = Some(self.cfg().and(cfg));
        visit(self);
        self.place = outer;
    }
}

impl Visit<'_> for Scanner<'_> {
    fn visit_item(&mut self, item: &Item) {
        self.under(Cfg::of(attributes(item)), |scanner| {
            if !scanner.place.is_in_block && scanner.cfg().can_ship() {
                let (module, sources) = (scanner.module(), &mut scanner.sources);
                sources.items.add(item, module, &sources.modules[module].path, &scanner.place.file);
            }
            let file = &scanner.place.file;
            match item {
                Item::Mod(module) => return scanner.read_module(module),
                Item::Struct(item) => {
                    scanner.add_type(&item.ident, Member::of_struct(file, item));
                }
                Item::Enum(item) => {
                    let variants = Member::of_event_variants(file, item);
                    scanner.add_type(&item.ident, Member::of_enum(file, item));
                    for (variant, cfg) in variants {
                        scanner.under(cfg, |it| it.add_event_variant(&item.ident, variant));
                    }
                }
                Item::Type(item) => scanner.add_type(&item.ident, Member::of_alias(file, item)),
                Item::Use(item) if !scanner.place.is_in_block => {
                    scanner.add_imports(&item.tree, &[])
                }
                Item::Fn(item) => scanner.add_function(&item.sig.ident, &item.sig, &item.block),
                Item::Const(syn::ItemConst { ident, expr, .. })
                | Item::Static(syn::ItemStatic { ident, expr, .. }) => {
                    scanner.add_literals(ident, |literals| literals.visit_expr(expr));
                }
                Item::Impl(item) => scanner.read_impl(item),
                Item::Macro(syn::ItemMacro { ident: Some(name), mac, .. }) => {
                    scanner.macro_bodies.push(MacroBody {
                        name: format!("{name}!"),
                        words: macros::words(mac.tokens.clone()),
                        conditions: macros::conditions(mac.tokens.clone()),
                    });
                }
                Item::Macro(item) => scanner.read_macro(&item.mac),
                _ => {}
            }
            visit::visit_item(scanner, item);
        });
    }

    fn visit_impl_item_fn(&mut self, function: &syn::ImplItemFn) {
        self.under(Cfg::of(&function.attrs), |scanner| scanner.visit_block(&function.block));
    }

    fn visit_stmt_macro(&mut self, statement: &syn::StmtMacro) {
        self.under(Cfg::of(&statement.attrs), |scanner| scanner.read_macro(&statement.mac));
    }

    fn visit_block(&mut self, block: &syn::Block) {
        let outer = mem::replace(&mut self.place.is_in_block, true);
        visit::visit_block(self, block);
        self.place.is_in_block = outer;
    }
}

fn attributes(item: &Item) -> &[Attribute] {
    match item {
        Item::Const(item) => &item.attrs,
        Item::Enum(item) => &item.attrs,
        Item::Fn(item) => &item.attrs,
        Item::Impl(item) => &item.attrs,
        Item::Macro(item) => &item.attrs,
        Item::Mod(item) => &item.attrs,
        Item::Static(item) => &item.attrs,
        Item::Struct(item) => &item.attrs,
        Item::Trait(item) => &item.attrs,
        Item::Type(item) => &item.attrs,
        Item::Use(item) => &item.attrs,
        _ => &[],
    }
}

fn parent(path: &Path) -> PathBuf {
    path.parent().unwrap_or(path).to_owned()
}
