//! Random pairs of Rust types, judged by `check` and by what serde really does with their values.
//!
//! `OUTBOX_PAIRS` sets how many pairs are tried, and `OUTBOX_FIRST_SEED` the seed of the first.

mod edits;
mod source;
mod types;

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;
use outbox_contracts_tests::project::{Project, Run};
use serde_json::Value;

use crate::source::Purpose;
use crate::types::Struct;

/// More would take rustc too much memory.
const PAIRS_IN_A_CRATE: u64 = 250;

struct Pair {
    seed: u64,
    old: Struct,
    new: Struct,
}

impl Pair {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let old = Struct::random(&mut rng, 2);
        let mut new = old.clone();
        for _ in 0..rng.u8(1..=2) {
            edits::edit_struct(&mut new, &mut rng);
        }
        Self { seed, old, new }
    }
}

/// What real values show: `break`, `harmless`, or `faulty` if the old side cannot read itself.
fn truths(pairs: &[Pair]) -> Vec<String> {
    let mut program = include_str!("oracle.rs").to_owned();
    let mut calls = String::new();
    for Pair { seed, old, new } in pairs {
        program += &source::module(&format!("old{seed}"), old, Purpose::Oracle);
        program += &source::module(&format!("new{seed}"), new, Purpose::Oracle);
        calls += &format!("println!(\"{{}}\", judge::<old{seed}::Event, new{seed}::Event>());\n");
    }
    let project = Project::new("pairs-oracle", "");
    project.write("src/main.rs", format!("{program}\nfn main() {{\n{calls}}}"));
    let run = Run::of(project.program(env!("CARGO")).args(["run", "--quiet"])).expect(0);
    run.stdout.lines().map(str::to_owned).collect()
}

/// The errors that `check` finds, by the event's name.
fn errors(pairs: &[Pair]) -> BTreeMap<String, Vec<String>> {
    let project = Project::new("pairs", "");
    let write = |side: fn(&Pair) -> &Struct| {
        let module = |pair| source::module(&name(pair), side(pair), Purpose::Contract);
        let modules: String = pairs.iter().map(module).collect();
        project.write("src/lib.rs", format!("#![allow(warnings)]\n{modules}"));
        let run = project.run(&["generate", "--force"]);
        assert_ne!(run.code, 2, "{run}");
    };
    write(|pair| &pair.old);
    project.git(&["init", "--initial-branch=main"]);
    project.git(&["add", "--all"]);
    project.git(&["commit", "--message=Release"]);
    write(|pair| &pair.new);

    let check = ["check", "--against=main", "--require-cross-reading", "--format=json"];
    let report = project.run(&check).json();
    assert_eq!(report["cross_reading"]["status"], "done", "{}", report["cross_reading"]);
    let of = |contract: &Value| {
        let findings = contract["findings"].as_array().unwrap().iter();
        let errors = findings.filter(|it| it["level"] == "error" && it["rule"] != "stale-file");
        let texts = errors.map(|it| format!("{}: {}", it["rule"], it["message"]));
        (contract["name"].as_str().unwrap().to_owned(), texts.collect())
    };
    report["contracts"].as_array().unwrap().iter().map(of).collect()
}

fn name(pair: &Pair) -> String {
    format!("pair{}", pair.seed)
}

fn seeds() -> Range<u64> {
    let number = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let first = number("OUTBOX_FIRST_SEED", 0);
    first..first + number("OUTBOX_PAIRS", 40)
}

#[test]
fn check_fails_on_each_real_break_and_on_nothing_else() {
    let mut tally = BTreeMap::<&str, u64>::new();
    for first in seeds().step_by(PAIRS_IN_A_CRATE as usize) {
        let last = seeds().end.min(first + PAIRS_IN_A_CRATE);
        let pairs: Vec<_> = (first..last).map(Pair::new).collect();
        let (truths, errors) = (truths(&pairs), errors(&pairs));
        assert_eq!(truths.len(), pairs.len());
        for (pair, truth) in pairs.iter().zip(truths) {
            let errors = &errors[&name(pair)];
            let outcome = match (truth.split(' ').next().unwrap(), errors.is_empty()) {
                ("faulty", _) => "faulty before the change",
                ("break", false) => "break caught",
                ("break", true) => "MISSED",
                (_, true) => "harmless and passed",
                (_, false) => "FALSE ALARM",
            };
            *tally.entry(outcome).or_default() += 1;
            if outcome.starts_with(char::is_uppercase) {
                let [old, new] = [&pair.old, &pair.new].map(source::summary);
                println!("{outcome} at seed {}: {truth} {errors:?}\n- {old}\n+ {new}\n", pair.seed);
            }
        }
    }
    println!("{tally:?}");
    let count = |outcome| tally.get(outcome).copied().unwrap_or(0);
    assert_eq!((count("MISSED"), count("FALSE ALARM")), (0, 0));
    let total = seeds().count() as u64;
    assert!(count("break caught").min(count("harmless and passed")) >= total / 5, "{tally:?}");
}
