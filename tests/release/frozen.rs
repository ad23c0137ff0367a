//! Lists of released facts, one to a line, in the folder `frozen`.
//!
//! `OUTBOX_FREEZE=1 tests/run release` adds today's facts to the lists. It never removes one.
//! With `--nocapture`, a run shows what that would add.

use std::collections::BTreeSet;
use std::{env, fs};

use outbox_contracts_tests::repository;

pub type Facts = BTreeSet<String>;

pub fn read(list: &str) -> Facts {
    let text = fs::read_to_string(repository().join(path(list))).unwrap();
    text.lines().map(str::to_owned).collect()
}

/// Fails if a fact of the list is not among `today`'s.
#[track_caller]
pub fn assert_kept(list: &str, today: &Facts) {
    let released = read(list);
    let lost: Vec<_> = released.difference(today).collect();
    let added: Vec<_> = today.difference(&released).collect();
    assert!(lost.is_empty(), "released in {} and now gone: {lost:#?}\nnew: {added:#?}", path(list));
    for fact in added {
        println!("not yet in {list}: {fact}");
    }
    if env::var_os("OUTBOX_FREEZE").is_some() {
        let lines: String = today.iter().map(|fact| format!("{fact}\n")).collect();
        fs::write(repository().join(path(list)), lines).unwrap();
    }
    assert!(!read(list).is_empty(), "{} is empty, so it guards nothing", path(list));
}

fn path(list: &str) -> String {
    format!("tests/release/frozen/{list}.txt")
}

#[test]
fn every_list_fails_for_the_loss_of_one_fact() {
    for list in ["flags", "fingerprints", "keys-contracts", "keys-delivery"] {
        let mut today = read(list);
        today.pop_last();
        let outcome = std::panic::catch_unwind(|| assert_kept(list, &today));
        assert!(outcome.is_err(), "{list}");
    }
}
