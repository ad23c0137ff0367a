//! What a first `cargo install` costs, with the crates already downloaded.

use std::process::Command;
use std::time::Instant;

use outbox_contracts_tests::project::Run;
use outbox_contracts_tests::repository;

use crate::measure::Results;

pub fn run(results: &mut Results) {
    let (alone, all) = (install_seconds(&["--no-default-features"]), install_seconds(&[]));
    results.ratio("check_only_build", alone / all, &format!("{alone:.0} s against {all:.0} s"));
}

fn install_seconds(flags: &[&str]) -> f64 {
    let folder = tempfile::tempdir().unwrap();
    let mut install = Command::new("cargo");
    install.args(["install", "--locked", "--path", "cli", "--root"]).arg(folder.path()).args(flags);
    install.current_dir(repository()).env("CARGO_TARGET_DIR", folder.path().join("target"));
    let started = Instant::now();
    Run::of(&mut install).expect(0);
    started.elapsed().as_secs_f64()
}
