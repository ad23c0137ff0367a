//! Laws of the comparison, tried on seeded random schemas.

use fastrand::Rng;
use outbox_compare::{Breaks, Comparison, Mode, Options, Rule, Side, Verdict, compare};
use serde_json::Value;

use crate::{accepts, diff, generate, schema, seeds, try_diff};

/// Runs a law on each seed, and reports the shortest counterexamples.
fn holds(usual: u64, law: impl Fn(&mut Rng) -> Result<(), String>) {
    let failure =
        |seed| law(&mut Rng::with_seed(seed)).err().map(|it| format!("seed {seed}: {it}"));
    let mut failures: Vec<_> = seeds(usual).filter_map(failure).collect();
    failures.sort_by_key(String::len);
    let shortest = failures[..failures.len().min(4)].join("\n\n");
    assert!(failures.is_empty(), "{} failures\n{shortest}", failures.len());
}

fn change(rng: &mut Rng) -> (Value, Value) {
    let old = generate::document(rng);
    let new = generate::mutation(rng, &old);
    (old, new)
}

/// `None` past a limit, which one pair in many thousands is. Only a long run may meet one.
fn bounded(old: &Value, new: &Value) -> Option<Comparison> {
    if std::env::var_os("OUTBOX_FUZZ_ITERATIONS").is_none() {
        return Some(diff(old, new));
    }
    try_diff(old, new).ok().filter(|it| !it.has_unlisted_breaks)
}

fn who_breaks(comparison: &Comparison) -> Breaks {
    comparison.findings.iter().fold(Breaks::NONE, |breaks, finding| breaks.or(finding.breaks))
}

fn has(comparison: &Comparison, rule: Rule) -> bool {
    comparison.findings.iter().any(|finding| finding.rule == rule)
}

fn messages(comparison: &Comparison) -> Vec<&str> {
    comparison.findings.iter().map(|finding| finding.message.as_str()).collect()
}

#[test]
fn a_respelling_is_the_same() {
    holds(1500, |rng| {
        let old = generate::document(rng);
        let new = generate::respelling(rng, &old);
        assert_eq!(diff(&old, &old).verdict, Verdict::Same);
        let Some(comparison) = bounded(&old, &new) else { return Ok(()) };
        // `unevaluated*` is not followed through `contains`, or through very many branches.
        let is_beyond = messages(&comparison).iter().all(|it| it.contains("judge `unevaluated"));
        match comparison.verdict {
            Verdict::Same => Ok(()),
            Verdict::Undecided if is_beyond => Ok(()),
            _ => Err(format!("{:?}\n{old}\n{new}", messages(&comparison))),
        }
    });
}

#[test]
fn swapping_the_sides_swaps_the_directions() {
    holds(600, |rng| {
        let (old, new) = change(rng);
        let Some((forth, back)) = bounded(&old, &new).zip(bounded(&new, &old)) else {
            return Ok(());
        };
        // Adding an optional property is the one change that is safe although its reverse is not.
        let is_exempt = |it| has(it, Rule::PropertyAdded) || has(it, Rule::Undecided);
        let (there, here) = (who_breaks(&forth), who_breaks(&back));
        let swapped = there.replay == here.old_consumers && there.old_consumers == here.replay;
        (swapped || is_exempt(&forth) || is_exempt(&back))
            .then_some(())
            .ok_or_else(|| format!("{:?} {:?}\n{old}\n{new}", messages(&forth), messages(&back)))
    });
}

#[test]
fn no_value_tells_the_sides_apart_in_a_direction_that_holds() {
    holds(600, |rng| {
        let (old, new) = change(rng);
        let Some(comparison) = bounded(&old, &new) else { return Ok(()) };
        if has(&comparison, Rule::PropertyAdded) || has(&comparison, Rule::Undecided) {
            return Ok(());
        }
        let (before, after, breaks) = (schema(&old), schema(&new), who_breaks(&comparison));
        let random: Vec<_> = (0..40).map(|_| generate::value(rng, 2)).collect();
        for value in [random, before.samples(), after.samples()].concat() {
            let writer = match (accepts(&before, &value), accepts(&after, &value)) {
                (true, false) => Side::Old,
                (false, true) => Side::New,
                _ => continue,
            };
            if breaks.or(Breaks::readers_of(writer)) != breaks {
                return Err(format!(
                    "{value} is missed: {:?}\n{old}\n{new}",
                    messages(&comparison)
                ));
            }
        }
        Ok(())
    });
}

#[test]
fn nearly_every_change_is_decided_and_nearly_every_break_has_an_example() {
    let (mut undecided, mut breaks, mut proved) = (0, 0, 0);
    for seed in 0..1000 {
        let (old, new) = change(&mut Rng::with_seed(seed));
        let comparison = diff(&old, &new);
        undecided += usize::from(comparison.verdict == Verdict::Undecided);
        breaks += usize::from(comparison.verdict == Verdict::Breaking);
        proved += usize::from(comparison.findings.iter().any(|it| it.example.is_some()));
    }
    assert!(undecided <= 10, "{undecided} of 1000 are undecided");
    assert!(breaks > 200 && proved * 100 >= breaks * 93, "{proved} of {breaks} are proved");
}

#[test]
fn the_options_change_nothing_but_what_they_name() {
    holds(300, |rng| {
        let (old, new) = change(rng);
        let Some(full) = bounded(&old, &new) else { return Ok(()) };
        let verdict = |mode| {
            let options = Options { mode, examples: false };
            compare(&schema(&old), &schema(&new), &options).unwrap().verdict
        };
        let verdicts = [verdict(Mode::Full), verdict(Mode::Backward).max(verdict(Mode::Forward))];
        (verdicts == [full.verdict; 2])
            .then_some(())
            .ok_or_else(|| format!("{verdicts:?}\n{old}\n{new}"))
    });
}
