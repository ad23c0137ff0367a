//! What the sources say: where events are declared, and which line a payload path comes from.
//!
//! Names are resolved by likeness, not as the compiler does it. So nothing here decides what a
//! contract says without a probe of the real types to confirm it.

mod cfg;
mod edited;
mod hints;
mod items;
mod literals;
mod macros;
mod members;
mod reached;
mod scan;

use std::collections::{BTreeSet, HashMap, VecDeque};

pub use cfg::Cfg;
pub use edited::{items_in, names_may_differ};
use literals::Literals;
use members::Member;
use outbox_diagnostics::Location;
use outbox_schema::{Path, tree};
pub use reached::Reached;
pub use scan::workspace as scan;
use serde_json::Value;

const MAX_GUESSES: usize = 64;
const CLOCKS: [&str; 4] = ["now", "now_local", "now_utc", "today"];

#[derive(Default)]
pub struct Sources {
    pub sites: Vec<Site>,
    pub modules: Vec<Module>,
    /// Targets with `#![no_main]`, whose test binary would start the user's own `main`.
    pub own_mains: Vec<usize>,
    types: Vec<TypeDef>,
    types_by_name: HashMap<String, Vec<usize>>,
    literals: HashMap<String, Literals>,
    items: items::Items,
}

/// A place that declares events, or may.
pub struct Site {
    pub form: Form,
    pub module: usize,
    pub location: Location,
    pub cfg: Cfg,
    pub is_in_block: bool,
    /// It is a macro's input, which the macro may drop or rename.
    pub is_in_macro: bool,
}

impl Site {
    pub fn event(&self) -> Option<&(String, u32)> {
        let Form::Derive { event, .. } = &self.form else { return None };
        event.as_ref()
    }
}

pub enum Form {
    /// A struct, or one variant of the enum `name`. `event` is the name and version that its
    /// attributes give, unless a `rename_all` rule decides the name.
    Derive {
        name: String,
        definition: usize,
        event: Option<(String, u32)>,
    },
    Macro {
        last_line: usize,
        declares_events: bool,
        /// The `cfg`s inside the call, and inside the macros that it reaches.
        conditions: Vec<Cfg>,
    },
    HandWritten,
    /// A file that names the derive, but that could not be parsed.
    Unparsed,
}

pub struct Module {
    pub target: usize,
    /// As `module_path!` has it, starting with the crate.
    pub path: Vec<String>,
    pub cfg: Cfg,
    imports: HashMap<String, Import>,
}

struct Import {
    path: Vec<String>,
    cfg: Cfg,
}

struct TypeDef {
    /// For a variant that is an event, its enum's.
    name: String,
    module: usize,
    cfg: Cfg,
    member: Member,
}

/// A member, and the type that it is part of.
type MemberRef<'a> = (&'a TypeDef, &'a Member);

/// One event's type.
#[derive(Clone, Copy)]
pub struct Definition<'a> {
    sources: &'a Sources,
    event: &'a TypeDef,
}

/// What the code behind a default or a type mentions.
#[derive(Default)]
pub struct Mentions {
    pub values: Vec<Value>,
    pub reads_clock: bool,
}

impl Definition<'_> {
    pub fn is_variant(self, wire_name: &str) -> bool {
        self.event.member.is_written_as(wire_name)
    }

    /// The deepest field on the way to `path`.
    pub fn locate(self, path: &Path) -> Location {
        self.sources.follow(self.event, path).1.location.clone()
    }

    /// Where the type is defined that a schema calls `name` at `path`. `None` for another crate's.
    pub fn locate_type(self, path: &Path, name: &str) -> Option<Location> {
        // Schemars numbers the types that share a name.
        let is_it = |(each, _): &MemberRef| {
            name.strip_prefix(&each.name).is_some_and(|it| it.chars().all(|c| c.is_ascii_digit()))
        };
        let inside = |cursor: &MemberRef<'_>| {
            let found = self.sources.reach(*cursor, |_| true).into_iter().skip(1).find(is_it);
            found.map(|(each, _)| each.member.location.clone())
        };
        let trail = self.sources.trail(self.event, path);
        let renamed =
            || Some(self.sources.named_types(*trail.last()?).next()?.member.location.clone());
        trail.iter().rev().find_map(inside).or_else(renamed)
    }

    /// The name and place of the type that has the field at `path`, unless that is the event.
    pub fn owner_of(self, path: &Path) -> Option<(String, Location)> {
        let (owner, _) = self.sources.follow(self.event, path);
        (!std::ptr::eq(owner, self.event))
            .then(|| (owner.name.clone(), owner.member.location.clone()))
    }

    /// All the code that can have a say in how the event is read and written.
    pub fn code(self) -> Reached {
        self.sources.items.reach(&self.sources.modules, self.event.module, &self.event.name)
    }

    /// The parts, at any depth, that a test build sees differently from production.
    pub fn test_dependent_parts(self, features: &[String]) -> Vec<Location> {
        let target = |each: &TypeDef| self.sources.modules[each.module].target;
        let parts = self.sources.reach((self.event, &self.event.member), |_| true).into_iter();
        // Other crates are compiled without `cfg(test)`.
        parts
            .filter(|(owner, _)| target(owner) == target(self.event))
            .filter(|&cursor| {
                cursor.1.conditions.iter().any(|cfg| cfg.depends_on_test(features))
                    || self.sources.is_swapped_in_tests(cursor, features)
            })
            .map(|(_, part)| part.location.clone())
            .collect()
    }
}

impl Sources {
    pub fn definition(&self, index: usize) -> Definition<'_> {
        Definition { sources: self, event: &self.types[index] }
    }

    /// What the named functions and constants mention, directly or through others.
    fn mentions<'a>(&'a self, mut pending: VecDeque<&'a String>) -> Mentions {
        let (mut seen, mut found) = (BTreeSet::new(), Mentions::default());
        while let Some(name) = pending.pop_front().filter(|_| found.values.len() < MAX_GUESSES) {
            found.reads_clock |= CLOCKS.contains(&name.as_str());
            if let Some(literals) = self.literals.get(name).filter(|_| seen.insert(name)) {
                found.values.extend(literals.values.iter().take(MAX_GUESSES).cloned());
                pending.extend(&literals.names);
            }
        }
        found
    }

    /// Whether a type that the member names comes through a `use`, a module or a macro's arm
    /// that only production has. Tests then have a stand-in of the same name.
    fn is_swapped_in_tests(
        &self,
        cursor @ (owner, member): MemberRef,
        features: &[String],
    ) -> bool {
        let here = &self.modules[owner.module];
        let is_swapped = |home: &Module, cfg: &Cfg| {
            // An item under the same `any(test, unix)` as the owner is no stand-in.
            let is_alike = owner.cfg.depends_on_test(features) && cfg.holds_in_tests(features);
            home.target == here.target
                && cfg.depends_on_test(features)
                && !(cfg.is_test_only(features) || is_alike)
        };
        let swaps = |home: &Module, name: &String| {
            home.imports.get(name).is_some_and(|import| is_swapped(home, &import.cfg))
        };
        let is_imported = |path: &Vec<String>| {
            let Some(first) = path.first() else { return false };
            let full = here
                .imports
                .get(first)
                .map_or(path.clone(), |own| [&own.path, &path[1..]].concat());
            let is_re_exported = |pair: &[String]| {
                let is_named = |home: &&Module| match &home.path[..] {
                    [_] => pair[0] == "crate",
                    longer => longer.last() == Some(&pair[0]),
                };
                self.modules.iter().filter(is_named).any(|home| swaps(home, &pair[1]))
            };
            swaps(here, first) || full.windows(2).any(is_re_exported)
        };
        // A type with such an attribute of its own is reported where it is defined.
        let is_replaced = |named: &TypeDef| {
            is_swapped(&self.modules[named.module], &named.cfg)
                && !named.member.conditions.iter().any(|cfg| cfg.depends_on_test(features))
        };
        member.types.iter().any(is_imported) || self.named_types(cursor).any(is_replaced)
    }

    /// Array indices, map keys and names that no field has are passed over.
    fn follow<'a>(&'a self, event: &'a TypeDef, path: &Path) -> MemberRef<'a> {
        self.trail(event, path).pop().unwrap_or((event, &event.member))
    }

    /// The event, and each field on the way to `path`.
    fn trail<'a>(&'a self, event: &'a TypeDef, path: &Path) -> Vec<MemberRef<'a>> {
        let mut trail = vec![(event, &event.member)];
        for property in &tree::steps(&path.to_string()) {
            // A field of a generic type has its argument's fields, which are named further out.
            let is_opaque = |cursor: &MemberRef| {
                cursor.1.members.is_empty() && self.named_types(*cursor).next().is_none()
            };
            let holder = trail.iter().rev().find(|cursor| !is_opaque(cursor));
            let inside = holder.map(|holder| self.reach(*holder, |member| member.is_see_through));
            let mut inside = inside.into_iter().flatten().skip(1);
            trail.extend(inside.find(|(_, member)| member.is_written_as(property)));
        }
        trail
    }

    /// `start` and what is inside it, nearest first, going into the members that `is_open`.
    fn reach<'a>(
        &'a self,
        start: MemberRef<'a>,
        is_open: fn(&Member) -> bool,
    ) -> Vec<MemberRef<'a>> {
        let (mut found, mut pending) = (vec![start], VecDeque::from([start]));
        while let Some(cursor @ (owner, member)) = pending.pop_front() {
            for inner in &member.members {
                found.push((owner, inner));
                pending.extend(is_open(inner).then_some((owner, inner)));
            }
            for named in self.named_types(cursor) {
                if !found.iter().any(|(_, seen)| std::ptr::eq(*seen, &named.member)) {
                    found.push((named, &named.member));
                    pending.push_back((named, &named.member));
                }
            }
        }
        found
    }

    fn named_types<'a>(
        &'a self,
        (owner, member): MemberRef<'a>,
    ) -> impl Iterator<Item = &'a TypeDef> {
        member.types.iter().filter_map(|path| self.resolve(owner.module, path))
    }

    /// The likeliest definition of a path that is written in the module `from`.
    fn resolve(&self, from: usize, path: &[String]) -> Option<&TypeDef> {
        let here = &self.modules[from];
        let (first, rest) = path.split_first()?;
        let path =
            here.imports.get(first).map_or(path.to_vec(), |full| [&full.path, rest].concat());
        let (name, qualifiers) = path.split_last()?;
        let is_foreign = qualifiers.first().is_some_and(|first| {
            !["crate", "self", "super"].contains(&first.as_str())
                && !self.modules.iter().any(|module| module.path.last() == Some(first))
        });
        let candidates = self.types_by_name.get(name).filter(|_| !is_foreign)?.iter().rev();
        let candidates = candidates.map(|&index| &self.types[index]);
        candidates
            .filter(|each| each.module == from || self.modules[each.module].cfg.can_ship())
            .max_by_key(|each| {
                let module = &self.modules[each.module];
                let shared = module.path.iter().zip(&here.path).take_while(|(a, b)| a == b).count();
                (
                    qualifiers.is_empty() && each.module == from,
                    qualifiers.last() == module.path.last(),
                    qualifiers.first() == module.path.first(),
                    module.target == here.target,
                    shared,
                    each.cfg.can_ship(),
                )
            })
    }
}
