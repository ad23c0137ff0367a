//! Laws of the comparison, tried on seeded random schemas.

use std::collections::BTreeMap;

use fastrand::Rng;
use outbox_compare::{Breaks, Comparison, Mode, Options, Rule, Segment, Side, Verdict, compare};
use serde_json::Value;

use crate::shrink::shrink;
use crate::{accepts, diff, generate, schema, seeds, try_diff};

/// Why a law was not seen to hold for a pair.
enum Stop {
    Skipped(Skip),
    Failed(String),
}

/// Why a law says nothing about a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Skip {
    PastALimit,
    Undecided,
}

impl Skip {
    /// The most pairs in a thousand that a law may skip for this reason.
    fn cap(self, edits: Edits) -> u64 {
        let is_long_run = std::env::var_os("OUTBOX_FUZZ_ITERATIONS").is_some();
        match self {
            Self::PastALimit if edits == Edits::One && !is_long_run => 0,
            Self::PastALimit => 1,
            Self::Undecided => 5,
        }
    }
}

/// What kind of schemas, and of edits, a law is tried on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Edits {
    /// One edit of one constraint.
    One,
    /// Up to four edits, of schemas that have formats and defaults too.
    Several,
}

impl Edits {
    fn document(self, rng: &mut Rng) -> Value {
        let mut document = generate::document(rng);
        if let Self::Several = self {
            for _ in 0..3 {
                document = generate::decoration(rng, &document);
            }
        }
        document
    }

    fn pair(self, rng: &mut Rng) -> (Value, Value) {
        let old = self.document(rng);
        let Self::Several = self else { return (old.clone(), generate::mutation(rng, &old)) };
        let mut new = old.clone();
        for _ in 0..rng.usize(2..=4) {
            let edit = if rng.bool() { generate::mutation } else { generate::decoration };
            new = edit(rng, &new);
        }
        (old, new)
    }
}

/// Runs a law on each seed. Reports the shortest counterexamples, and how many pairs were skipped.
fn holds(usual: u64, law: impl Fn(&mut Rng, Edits) -> Result<(), Stop>) {
    let mut failures = Vec::new();
    let mut skips: BTreeMap<(Skip, Edits), u64> = BTreeMap::new();
    let mut tried = 0_u64;
    for seed in seeds(usual) {
        tried += 1;
        for edits in [Edits::One, Edits::Several] {
            match law(&mut Rng::with_seed(seed), edits) {
                Ok(()) => {}
                Err(Stop::Skipped(reason)) => *skips.entry((reason, edits)).or_default() += 1,
                Err(Stop::Failed(why)) => failures.push(format!("seed {seed}, {edits:?}: {why}")),
            }
        }
    }
    println!("of {tried} seeds, skipped {skips:?}");
    failures.sort_by_key(String::len);
    let shortest = failures[..failures.len().min(5)].join("\n\n");
    assert!(failures.is_empty(), "{} failures\n{shortest}", failures.len());
    for ((reason, edits), count) in skips {
        assert!(count <= (tried * reason.cap(edits)).div_ceil(1000), "too many are {reason:?}");
    }
}

/// Runs a law on a schema and its edit, and shrinks each pair that breaks it.
fn holds_for_pairs(usual: u64, law: impl Fn(&mut Rng, &Value, &Value) -> Result<(), Stop>) {
    holds(usual, |rng, edits| {
        let (old, new) = edits.pair(rng);
        let try_pair = |[old, new]: &[Value; 2]| law(&mut rng.clone(), old, new);
        let pair = [old, new];
        match try_pair(&pair) {
            Err(Stop::Failed(_)) => {
                try_pair(&shrink(pair, |pair| matches!(try_pair(pair), Err(Stop::Failed(_)))))
            }
            outcome => outcome,
        }
    });
}

/// A comparison that no limit cut short.
fn complete(old: &Value, new: &Value) -> Result<Comparison, Stop> {
    let comparison = try_diff(old, new).ok().filter(|it| !it.has_unlisted_breaks);
    comparison.ok_or(Stop::Skipped(Skip::PastALimit))
}

/// A complete comparison that knows who breaks.
fn decided(old: &Value, new: &Value) -> Result<Comparison, Stop> {
    let comparison = complete(old, new)?;
    if comparison.findings.iter().any(|finding| finding.rule == Rule::Undecided) {
        return Err(Stop::Skipped(Skip::Undecided));
    }
    Ok(comparison)
}

fn who_breaks(comparison: &Comparison) -> Breaks {
    comparison.findings.iter().fold(Breaks::NONE, |breaks, finding| breaks.or(finding.breaks))
}

fn includes(all: Breaks, some: Breaks) -> bool {
    all.or(some) == all
}

fn messages(comparison: &Comparison) -> Vec<&str> {
    comparison.findings.iter().map(|finding| finding.message.as_str()).collect()
}

/// The properties that were reported as harmless additions: each one's depth and name.
fn additions(comparison: &Comparison) -> Vec<(usize, &str)> {
    let mut added = Vec::new();
    for finding in comparison.findings.iter().filter(|it| it.rule == Rule::PropertyAdded) {
        if let [outer @ .., Segment::Property(name)] = finding.path.segments() {
            added.push((outer.len(), name.as_str()));
        }
    }
    added
}

/// `value`, which lies at `depth`, without these properties. A recursive schema has each of them
/// further in too, where it is not reported again.
fn without(value: &Value, added: &[(usize, &str)], depth: usize) -> Value {
    let is_added = |name: &str| added.iter().any(|it| it.0 <= depth && it.1 == name);
    match value {
        Value::Array(items) => items.iter().map(|item| without(item, added, depth + 1)).collect(),
        Value::Object(members) => {
            let kept = members.iter().filter(|(name, _)| !is_added(name));
            kept.map(|(name, member)| (name.as_str(), without(member, added, depth + 1))).collect()
        }
        _ => value.clone(),
    }
}

#[test]
fn a_respelling_is_the_same() {
    holds(750, |rng, edits| {
        let old = edits.document(rng);
        let new = generate::respelling(rng, &old);
        assert_eq!(diff(&old, &old).verdict, Verdict::Same);
        let comparison = complete(&old, &new)?;
        // `unevaluated*` is not followed through very many branches.
        let is_beyond = messages(&comparison).iter().all(|it| it.contains("judge `unevaluated"));
        match comparison.verdict {
            Verdict::Same => Ok(()),
            Verdict::Undecided if is_beyond => Err(Stop::Skipped(Skip::Undecided)),
            _ => Err(Stop::Failed(format!("{:?}\n{old}\n{new}", messages(&comparison)))),
        }
    });
}

#[test]
fn swapping_the_sides_swaps_the_directions() {
    holds_for_pairs(400, |_, old, new| {
        let (forth, back) = (decided(old, new)?, decided(new, old)?);
        // Adding an optional property is safe although old writers could have used its name, and
        // removing one breaks old consumers although they accept its absence.
        let finds_all_of = |one: &Comparison, reverse: &Comparison| {
            let Breaks { old_consumers, replay } = who_breaks(reverse);
            let removes = reverse.findings.iter().any(|it| it.rule == Rule::PropertyRemoved);
            let swapped = Breaks { old_consumers: replay, replay: old_consumers && !removes };
            includes(who_breaks(one), swapped) || !additions(one).is_empty()
        };
        if finds_all_of(&forth, &back) && finds_all_of(&back, &forth) {
            return Ok(());
        }
        Err(Stop::Failed(format!("{:?} {:?}\n{old}\n{new}", messages(&forth), messages(&back))))
    });
}

#[test]
fn no_value_tells_the_sides_apart_in_a_direction_that_holds() {
    holds_for_pairs(400, |rng, old, new| {
        let comparison = decided(old, new)?;
        let breaks = who_breaks(&comparison);
        if breaks == Breaks::BOTH {
            return Ok(());
        }
        let (before, after) = (schema(old), schema(new));
        let mut values: Vec<_> = (0..40).map(|_| generate::value(rng, 2)).collect();
        values.extend((0..10).map(|_| generate::formatted_value(rng)));
        values.extend(before.samples().into_iter().chain(after.samples()));
        let added = additions(&comparison);
        for value in values {
            // No writer writes a property that its schema, or its branch of a union, does not
            // declare. A value that is valid only because it holds one is therefore no message.
            let plain = without(&value, &added, 0);
            let is_new_message = accepts(&after, &value) && accepts(&after, &plain);
            let (writer, value) = if is_new_message && !accepts(&before, &value) {
                (Side::New, value)
            } else if accepts(&before, &plain) && !accepts(&after, &plain) {
                (Side::Old, plain)
            } else {
                continue;
            };
            if !includes(breaks, Breaks::readers_of(writer)) {
                let found = messages(&comparison);
                return Err(Stop::Failed(format!("{value} is missed: {found:?}\n{old}\n{new}")));
            }
        }
        Ok(())
    });
}

#[test]
fn nearly_every_change_is_decided_and_nearly_every_break_has_an_example() {
    let (mut undecided, mut breaks, mut proved) = (0, 0, 0);
    for seed in 0..1000 {
        let (old, new) = Edits::One.pair(&mut Rng::with_seed(seed));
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
    holds_for_pairs(200, |_, old, new| {
        let full = complete(old, new)?;
        let verdict = |mode| {
            let options = Options { mode, examples: false };
            let comparison = compare(&schema(old), &schema(new), &options);
            comparison.map(|it| it.verdict).map_err(|_| Stop::Skipped(Skip::PastALimit))
        };
        let verdicts =
            [verdict(Mode::Full)?, verdict(Mode::Backward)?.max(verdict(Mode::Forward)?)];
        if verdicts == [full.verdict; 2] {
            return Ok(());
        }
        Err(Stop::Failed(format!("{verdicts:?}\n{old}\n{new}")))
    });
}
