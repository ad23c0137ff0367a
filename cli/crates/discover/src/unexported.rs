//! Sets what the test binaries exported against what the sources declare, so that no event is
//! missed in silence and none of a test's is published.

use std::collections::{BTreeMap, BTreeSet};

use outbox_diagnostics::{Diagnostic, Location, Rule};
use outbox_probe::Origin;
use outbox_store::contract::Id;

use super::cargo::TestBinary;
use super::source::{Cfg, Form, Site, Sources};
use super::workspace::{Package, Workspace};

pub struct ExportTracker<'a> {
    workspace: &'a Workspace,
    sources: &'a Sources,
    /// The sites that an export came from.
    answered: BTreeSet<usize>,
    /// The sites that this build has only through `cfg(test)`, as in `any(test, feature = "x")`.
    only_in_tests: BTreeSet<usize>,
    /// The macro calls that exported events, but have a part under this `cfg`, which is off.
    partly_off: BTreeMap<&'a Location, &'a Cfg>,
}

/// Where a production event is declared.
pub struct Declaration {
    pub location: Location,
    /// Its type in the sources. There is none if a macro wrote it.
    pub definition: Option<usize>,
}

/// The events that the sources declare, but that were not exported.
#[derive(Debug, Default)]
pub struct Absent {
    pub events: BTreeSet<(String, u32)>,
    /// A package that was not selected may have more, whose names only the compiler knows.
    pub has_unnamed: bool,
}

impl Absent {
    pub fn may_include(&self, id: &Id) -> bool {
        self.has_unnamed || self.events.contains(&(id.name.clone(), id.version))
    }
}

impl<'a> ExportTracker<'a> {
    pub fn new(workspace: &'a Workspace, sources: &'a Sources) -> Self {
        Self {
            workspace,
            sources,
            answered: BTreeSet::new(),
            only_in_tests: BTreeSet::new(),
            partly_off: BTreeMap::new(),
        }
    }

    pub fn can_run(&self, target: usize) -> bool {
        self.workspace.targets[target].has_harness && !self.sources.own_mains.contains(&target)
    }

    /// `None` if only tests have the event.
    pub fn record(&mut self, binary: &TestBinary, origin: &Origin) -> Option<Declaration> {
        let sources = self.sources;
        let module: Vec<_> =
            origin.module.split("::").map(|part| part.trim_start_matches("r#")).collect();
        let file = self.workspace.relative(&origin.file);
        let is_origin = |site: &Site| {
            let home = &sources.modules[site.module];
            let is_here = file == site.location.file || file.ends_with(&site.location.file);
            home.target == binary.target
                && !site.is_in_block
                && match &site.form {
                    Form::Derive { name, definition, .. } => {
                        let is_variant = |it: &str| sources.definition(*definition).is_variant(it);
                        // A macro may put its input into a module of its own.
                        let depth =
                            if site.is_in_macro && is_here { home.path.len() } else { usize::MAX };
                        name == origin.ident.trim_start_matches("r#")
                            && origin.variant.as_deref().is_none_or(is_variant)
                            && home.path[1..].iter().eq(module.iter().take(depth).skip(1))
                    }
                    Form::Macro { last_line, .. } => {
                        is_here && (site.location.line..=*last_line).contains(&origin.line)
                    }
                    Form::HandWritten | Form::Unparsed => false,
                }
        };
        // Of several under different `cfg`s, the compiler's line is at or just above its own.
        let found = sources.sites.iter().enumerate().filter(|(_, site)| is_origin(site));
        let calls = found.clone().filter(|(_, site)| matches!(site.form, Form::Macro { .. }));
        let found = found.min_by_key(|(_, site)| {
            let is_macro = matches!(site.form, Form::Macro { .. });
            (is_macro, site.location.file != file, site.location.line.wrapping_sub(origin.line))
        }); // The macro calls around that site count as exported too.
        self.answered.extend(
            calls.map(|call| call.0).filter(|&call| found.is_none_or(|found| found.0 != call)),
        );

        let site = found.map(|found| found.1);
        let enclosing = sources.modules.iter().filter(|each| {
            let is_prefix = each.path[1..].iter().eq(module[1..].iter().take(each.path.len() - 1));
            each.target == binary.target && is_prefix
        });
        let enclosing = enclosing.max_by_key(|each| (each.path.len(), each.cfg.can_ship()));
        let cfg = site.map(|site| &site.cfg).or(enclosing.map(|module| &module.cfg));
        if cfg.is_some_and(|cfg| cfg.is_test_only(&binary.features)) {
            self.only_in_tests.extend(found.map(|found| found.0));
            return None;
        }
        self.answered.extend(found.map(|found| found.0));
        if let Some(Site { form: Form::Macro { conditions, .. }, location, .. }) = site {
            let off = conditions.iter().find(|cfg| cfg.is_off(&binary.features));
            self.partly_off.extend(off.map(|cfg| (location, cfg)));
        }
        Some(match site {
            Some(Site { form: Form::Derive { definition, .. }, location, .. }) => {
                Declaration { location: location.clone(), definition: Some(*definition) }
            }
            _ => Declaration { location: Location { file, line: origin.line }, definition: None },
        })
    }

    pub fn finish(self, problems: &mut Vec<Diagnostic>) -> Absent {
        let sites = &self.sources.sites;
        let answered = || self.answered.iter().map(|&index| &sites[index]);
        let exported: BTreeSet<_> = answered().map(|site| &site.location).collect();
        let mut absent = Absent::default();
        let mut outsiders = BTreeSet::new();
        for (index, site) in sites.iter().enumerate() {
            if !site.cfg.can_ship() || exported.contains(&site.location) {
                continue;
            }
            let package = self.workspace.package_of(self.sources.modules[site.module].target);
            let is_likely = !matches!(site.form, Form::Macro { declares_events: false, .. });
            if !package.is_member {
                if is_likely && outsiders.insert(&package.id) {
                    problems.push(self.outsider(package, site));
                }
                continue;
            }
            absent.events.extend(site.event().cloned());
            if !package.is_selected {
                // A procedural macro or `include!` can declare anything.
                let is_possible = package.export_feature.is_some() && !site.is_in_block;
                absent.has_unnamed |= site.event().is_none() && (is_likely || is_possible);
            } else if is_likely {
                let has_twin =
                    answered().any(|other| site.event().is_some() && other.event() == site.event());
                problems.push(self.explain(site, has_twin, self.only_in_tests.contains(&index)));
            }
        }
        for (&location, cfg) in &self.partly_off {
            let message = "a part of this macro's events has no contract: it is not in this build";
            let rule = Rule::EventPerhapsNotExported;
            problems
                .push(Diagnostic::new(rule, message).help(way_to_build(cfg)).at(location.clone()));
        }
        absent
    }

    /// One inside the workspace's folder is this project's own. Any other may be a producer's,
    /// whose contracts are checked where it lives.
    fn outsider(&self, Package { name, folder, .. }: &Package, site: &Site) -> Diagnostic {
        let is_own = folder.starts_with(&self.workspace.root);
        let rule = if is_own { Rule::EventNotExported } else { Rule::EventPerhapsNotExported };
        let message = format!(
            "the events of `{name}` have no contracts here: it is a path dependency, and not a \
             member of the workspace"
        );
        let help = format!(
            "list it in `members` under `[workspace]`, or check it from its own folder and pass \
             `--exclude {name}` here"
        );
        Diagnostic::new(rule, message).help(help).at(site.location.clone())
    }

    /// `has_twin`: the same event was exported from under another `cfg`.
    fn explain(&self, site: &Site, has_twin: bool, is_only_in_tests: bool) -> Diagnostic {
        let target = self.sources.modules[site.module].target;
        let (rule, subject) = match &site.form {
            Form::Derive { name, .. } if has_twin => (
                Rule::EventPerhapsNotExported,
                format!("this other form of `{name}` has no contract"),
            ),
            Form::Derive { name, .. } if is_only_in_tests || site.is_in_macro => {
                (Rule::EventPerhapsNotExported, format!("`{name}` has no contract"))
            }
            Form::Derive { name, .. } => {
                (Rule::EventNotExported, format!("`{name}` has no contract"))
            }
            Form::HandWritten => (Rule::EventNotExported, "this event has no contract".to_owned()),
            Form::Macro { .. } => (
                Rule::EventPerhapsNotExported,
                "this macro can declare events, but none has a contract".to_owned(),
            ),
            Form::Unparsed => {
                (Rule::EventPerhapsNotExported, "events in this file could be missed".to_owned())
            }
        };
        let (reason, help) = match &site.form {
            Form::HandWritten => ("it implements OutboxEvent by hand", "derive it".to_owned()),
            Form::Unparsed => (
                "its syntax is not understood here",
                "correct the file, or upgrade outbox-contracts".to_owned(),
            ),
            _ if site.is_in_block => {
                ("it is inside a function or block", "declare it in a module".to_owned())
            }
            _ if !self.can_run(target) => (
                "its target has `harness = false` or `no_main`, so reading it would start your program",
                "move it to a library that keeps the test harness".to_owned(),
            ),
            _ if !self.workspace.package_of(target).reaches_library => (
                "its package does not depend on outbox-contracts",
                "add the dependency, so that the export can be turned on".to_owned(),
            ),
            _ if is_only_in_tests => {
                ("with these features only tests have it", way_to_build(&site.cfg))
            }
            _ => ("it is not in this build", way_to_build(&site.cfg)),
        };
        Diagnostic::new(rule, format!("{subject}: {reason}")).help(help).at(site.location.clone())
    }
}

fn way_to_build(cfg: &Cfg) -> String {
    match &cfg.features()[..] {
        [] => "take it out from under its `cfg` (`not(test)` hides it too), or pass the \
               `--features` that its target or macro requires"
            .to_owned(),
        features => format!("pass `--features {}` or `--all-features`", features.join(",")),
    }
}
