//! Sets what the test binaries exported against what the sources declare, so that no event is
//! missed in silence and none of a test's is published.

use std::collections::BTreeSet;

use super::cargo::TestBinary;
use super::problem::Rule;
use super::session::Origin;
use super::source::{Cfg, Form, Site, Sources};
use super::workspace::Workspace;
use super::{Location, Problem};

pub struct Census<'a> {
    workspace: &'a Workspace,
    sources: &'a Sources,
    /// The sites that an export came from.
    answered: BTreeSet<usize>,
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

impl<'a> Census<'a> {
    pub fn new(workspace: &'a Workspace, sources: &'a Sources) -> Self {
        Self { workspace, sources, answered: BTreeSet::new() }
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
                    Form::Derive { name, .. } => {
                        name == origin.ident.trim_start_matches("r#")
                            && home.path[1..] == module[1..]
                    }
                    Form::Macro { last_line, .. } => {
                        is_here && (site.location.line..=*last_line).contains(&origin.line)
                    }
                    Form::HandWritten | Form::Unparsed => false,
                }
        };
        // Of several under different `cfg`s, the compiler's line is at or just above its own.
        let found = sources.sites.iter().enumerate().filter(|(_, site)| is_origin(site));
        let found = found.min_by_key(|(_, site)| {
            let is_macro = matches!(site.form, Form::Macro { .. });
            (is_macro, site.location.file != file, site.location.line.wrapping_sub(origin.line))
        });
        self.answered.extend(found.map(|found| found.0));

        let site = found.map(|found| found.1);
        let enclosing = sources.modules.iter().filter(|each| {
            let is_prefix = each.path[1..].iter().eq(module[1..].iter().take(each.path.len() - 1));
            each.target == binary.target && is_prefix
        });
        let enclosing = enclosing.max_by_key(|each| (each.path.len(), each.cfg.can_ship()));
        let cfg = site.map(|site| &site.cfg).or(enclosing.map(|module| &module.cfg));
        if cfg.is_some_and(|cfg| cfg.is_test_only(&binary.features)) {
            return None;
        }
        Some(match site {
            Some(Site { form: Form::Derive { definition, .. }, location, .. }) => {
                Declaration { location: location.clone(), definition: Some(*definition) }
            }
            _ => Declaration { location: Location { file, line: origin.line }, definition: None },
        })
    }

    pub fn finish(self, problems: &mut Vec<Problem>) -> Absent {
        let sites = &self.sources.sites;
        let answered = || self.answered.iter().map(|&index| &sites[index]);
        let exported: BTreeSet<_> = answered().map(|site| &site.location).collect();
        let mut absent = Absent::default();
        for site in
            sites.iter().filter(|site| site.cfg.can_ship() && !exported.contains(&site.location))
        {
            let package = self.workspace.package_of(self.sources.modules[site.module].target);
            let is_likely = !matches!(site.form, Form::Macro { declares_events: false, .. });
            absent.events.extend(site.event().cloned());
            if !package.is_selected {
                // A procedural macro or `include!` can declare anything.
                let is_possible = package.export_feature.is_some() && !site.is_in_block;
                absent.has_unnamed |= site.event().is_none() && (is_likely || is_possible);
            } else if is_likely {
                let has_twin =
                    answered().any(|other| site.event().is_some() && other.event() == site.event());
                problems.push(self.explain(site, has_twin));
            }
        }
        absent
    }

    /// `has_twin`: the same event was exported from under another `cfg`.
    fn explain(&self, site: &Site, has_twin: bool) -> Problem {
        let target = self.sources.modules[site.module].target;
        let (rule, subject) = match &site.form {
            Form::Derive { name, .. } if has_twin => {
                (Rule::PerhapsNotExported, format!("this other form of `{name}` has no contract"))
            }
            Form::Derive { name, .. } => (Rule::NotExported, format!("`{name}` has no contract")),
            Form::HandWritten => (Rule::NotExported, "this event has no contract".to_owned()),
            Form::Macro { .. } => (
                Rule::PerhapsNotExported,
                "this macro can declare events, but none has a contract".to_owned(),
            ),
            Form::Unparsed => {
                (Rule::PerhapsNotExported, "events in this file could be missed".to_owned())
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
            _ => ("it is not in this build", way_to_build(&site.cfg)),
        };
        rule.problem(site.location.clone(), format!("{subject}: {reason}"), help)
    }
}

fn way_to_build(cfg: &Cfg) -> String {
    match &cfg.features()[..] {
        [] => "take it out from under its `cfg` (`not(test)` hides it too), or pass the \
               `--features` that its target requires"
            .to_owned(),
        features => format!("pass `--features {}` or `--all-features`", features.join(",")),
    }
}
