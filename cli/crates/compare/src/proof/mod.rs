//! Turns claimed changes into findings, by looking for whole payloads that show them.

mod trails;

use self::trails::{Trails, enclose};
use crate::diff::{Change, Changes, Edge, SIDES};
use crate::solve::{Quality, Solver, Witness};
use crate::terms::Term;
use crate::{Breaks, Example, Finding, Map, Options, Path, Rule, Schema, Segment, Side, Verdict};

/// The findings for a graph of changes, and whether a break has more paths than they list.
/// `schemas` are the old and the new.
pub(crate) fn findings<'a>(
    solver: &Solver<'_, 'a>,
    changes: &Changes<'a>,
    schemas: [&Schema; 2],
    options: &Options,
) -> (Vec<Finding>, bool) {
    let mut prover = Prover {
        solver,
        schemas,
        options,
        cases: Vec::new(),
        ids: Map::default(),
        masked: Breaks::NONE,
    };
    let trails = Trails::through(changes, &solver.terms.budget);
    let mut settled = Map::default();
    // The cases whose change was not followed along every path.
    let mut cut_short = Vec::new();
    for (trail, pair) in trails.ends() {
        for (at, change) in changes.pairs[pair].changes.iter().enumerate() {
            // More paths to a change that is already settled are not worth the verdict.
            if let Some(&id) = settled.get(&(pair, at))
                && solver.terms.budget.is_half_spent()
            {
                cut_short.push(id);
                continue;
            }
            let edges: Vec<_> = trails.edges(trail).collect();
            if !solver.terms.budget.spend(8 + edges.len()) {
                break;
            }
            let id = prover.case(change, &edges);
            if prover.try_change(id, change, &edges) {
                settled.insert((pair, at), id);
            }
            cut_short.extend(trails.capped[pair].then_some(id));
        }
    }
    if trails.partial {
        prover.try_whole(changes);
    }
    let judged: Vec<_> = prover.cases.into_iter().map(|it| it.judge(options)).collect();
    let is_break = |&id: &usize| judged[id].as_ref().is_some_and(|it| !it.verdict.is_compatible());
    let has_unlisted_breaks = cut_short.iter().any(is_break);
    let mut findings: Vec<_> = judged.into_iter().flatten().collect();
    // A property that was added beside a map of other values is additive only if it fits them.
    let refused = findings.iter().filter(|it| it.rule == Rule::PropertyAddedToClosedObject);
    let refused: Map<_, _> = refused.map(|it| (it.path.clone(), ())).collect();
    findings.retain(|it| it.rule != Rule::PropertyAdded || !refused.contains_key(&it.path));
    (findings, has_unlisted_breaks)
}

struct Prover<'s, 'a> {
    solver: &'s Solver<'s, 'a>,
    schemas: [&'s Schema; 2],
    options: &'s Options,
    cases: Vec<Case>,
    ids: Map<(Rule, Path, String), usize>,
    /// The directions in which a real change was made up for by what surrounds it.
    masked: Breaks,
}

/// What is known about one change at one path, over all the variants that lead there.
struct Case {
    finding: Finding,
    is_real: bool,
    /// Who might break, and the keyword that prevents an answer.
    doubt: Option<(Breaks, &'static str)>,
}

impl<'a> Prover<'_, 'a> {
    /// Says whether the change is settled: no other path to it could make the verdict graver.
    fn try_change(&mut self, id: usize, change: &Change, edges: &[&Edge<'a>]) -> bool {
        let mut is_real = false;
        for &(side, proof) in &change.proofs {
            is_real |= self.try_proof(id, side, proof, edges);
        }
        if let Some(stated) = &change.stated {
            let (side, within) = stated.within;
            let terms = self.solver.terms;
            let enclose = |inner, edge: &&Edge<'a>| terms.shape(enclose(terms, edge, side, inner));
            let occurs = || self.solver.is_inhabited(edges.iter().fold(within, enclose));
            if is_real || (occurs() && terms.budget.check().is_ok()) {
                is_real = true;
                self.cases[id].finding.breaks = self.cases[id].finding.breaks.or(stated.breaks);
            }
        }
        let Case { finding, is_real: known, .. } = &mut self.cases[id];
        *known |= is_real;
        let variants = edges.iter().rev().map(|edge| &edge.variant).chain([&change.variant]);
        for variant in variants.flatten().filter(|_| is_real) {
            if !finding.variants.contains(variant) {
                finding.variants.push(variant.clone());
            }
        }
        is_real && (change.proofs.is_empty() || self.options.mode.forbids(finding.breaks))
    }

    /// Looks for a payload of `side` that holds a value of `proof` at the end of `edges`.
    fn try_proof(&mut self, id: usize, side: Side, proof: Term, edges: &[&Edge<'a>]) -> bool {
        let Some(local) = self.solver.solve(proof) else { return false };
        let terms = self.solver.terms;
        let whole = edges.iter().fold(proof, |inner, edge| {
            let mut outer = enclose(terms, edge, side, inner);
            outer.exclude(edge.rivals[side]);
            terms.shape(outer)
        });
        let readers = Breaks::readers_of(side);
        let Some(witness) = self.solver.solve(whole) else {
            self.masked = self.masked.or(readers);
            return false;
        };
        // Past a limit, the solver's answers are arbitrary.
        if terms.budget.check().is_err() {
            return false;
        }
        // Doubt about an unchanged neighbour does not undo a change that nothing can make up for.
        let is_certain = !matches!(local.quality, Quality::Doubtful(_))
            && edges.iter().all(|edge| edge.rivals[side] == Term::NEVER);
        if let Quality::Doubtful(keyword) = witness.quality
            && !is_certain
            && !self.confirms(side, &witness)
        {
            let doubted = self.cases[id].doubt.map_or(readers, |(known, _)| known.or(readers));
            self.cases[id].doubt = Some((doubted, keyword));
            return false;
        }
        let finding = &self.cases[id].finding;
        // Old consumers are the ones already running, so their example is the more telling.
        let is_better = finding
            .example
            .as_ref()
            .is_none_or(|it| it.valid_under == Side::Old && side == Side::New);
        let is_wanted = self.options.examples && self.options.mode.forbids(readers) && is_better;
        let example =
            (is_wanted && witness.quality != Quality::Unshowable && self.confirms(side, &witness))
                .then(|| Example { valid_under: side, payload: witness.value.clone() });
        let finding = &mut self.cases[id].finding;
        finding.breaks = finding.breaks.or(readers);
        finding.example = example.or(finding.example.take());
        true
    }

    /// A change that is made up for on every trail may still show on a path that was left out.
    fn try_whole(&mut self, changes: &Changes<'a>) {
        let roots = changes.pairs[0].terms;
        for side in SIDES {
            let readers = Breaks::readers_of(side);
            let covers = |breaks: Breaks| breaks.or(readers) == breaks;
            if covers(self.masked) && !self.cases.iter().any(|case| covers(case.finding.breaks)) {
                let proof = self.solver.terms.without(roots[side], roots[side.other()]);
                let change = Change::of_whole(side, proof);
                let id = self.case(&change, &[]);
                self.try_change(id, &change, &[]);
            }
        }
    }

    fn confirms(&self, side: Side, witness: &Witness) -> bool {
        let accepts = |side| {
            let schema = self.schemas[usize::from(side == Side::New)];
            schema.validators().accepts(schema, &witness.value)
        };
        self.solver.terms.budget.check().is_ok()
            && accepts(side.other()) == Some(false)
            && accepts(side) == Some(true)
    }

    fn case(&mut self, change: &Change, edges: &[&Edge<'a>]) -> usize {
        let segments = edges.iter().rev().filter_map(|edge| edge.slot.segment());
        let path: Path = segments.chain(change.property.clone().map(Segment::Property)).collect();
        let summary = format!("{} -> {}", change.texts.old, change.texts.new);
        self.solver.terms.budget.spend(summary.len() / 32);
        *self.ids.entry((change.rule, path, summary)).or_insert_with_key(|(rule, path, summary)| {
            let subject = if path.is_root() { "the payload".to_owned() } else { path.to_string() };
            let finding = Finding {
                rule: *rule,
                verdict: Verdict::Additive,
                path: path.clone(),
                message: format!("{subject} {}", change.predicate()),
                change: summary.clone(),
                variants: Vec::new(),
                breaks: Breaks::NONE,
                example: None,
            };
            self.cases.push(Case { finding, is_real: false, doubt: None });
            self.cases.len() - 1
        })
    }
}

impl Case {
    fn judge(self, options: &Options) -> Option<Finding> {
        let Self { mut finding, is_real, doubt } = self;
        if options.mode.forbids(finding.breaks) {
            finding.verdict = Verdict::Breaking;
        } else if let Some((_, keyword)) = doubt.filter(|doubt| options.mode.forbids(doubt.0)) {
            finding.rule = Rule::Undecided;
            finding.verdict = Verdict::Undecided;
            finding.message += &format!(": cannot judge the effect of `{keyword}` here");
        } else if !is_real && doubt.is_none() {
            return None;
        }
        Some(finding)
    }
}
