//! Hostile files and a failing machine, under real limits on memory, time and file size.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;

use outbox_contracts_tests::binary;
use outbox_contracts_tests::project::{Project, Run};
use serde_json::{Map, Value, json};

use crate::shop::*;

/// Less than the largest file here, so reading that whole would fail.
const MEMORY_LIMIT: &str = "ulimit -S -v 900000";
/// One block, which is less than the contract needs.
const FILE_LIMIT: &str = "ulimit -S -f 1";

/// Runs the binary after the shell's `setup`. Cargo is let off the limits, which are not for it.
fn limited(project: &Project, setup: &str, arguments: &[&str]) -> Run {
    let lift = "ulimit -S -v $(ulimit -H -v); ulimit -S -f $(ulimit -H -f)";
    project.write("cargo", format!("#!/bin/sh\n{lift}\nexec '{}' \"$@\"\n", env!("CARGO")));
    fs::set_permissions(project.path("cargo"), Permissions::from_mode(0o755)).unwrap();
    let script = format!("ulimit -c 0; {setup}; exec timeout 600 \"$0\" \"$@\"");
    let mut shell = project.program("sh");
    shell.args(["-c", &script]).arg(binary()).args(arguments);
    // Each arena reserves address space, and their number follows the machine's cores.
    Run::of(shell.env("CARGO", project.path("cargo")).env("MALLOC_ARENA_MAX", "1"))
}

fn doubling(times: usize) -> Value {
    let definition = |at: usize| {
        let next = json!({"$ref": format!("#/$defs/{}", at + 1)});
        (at.to_string(), if at < times { json!({"allOf": [next, next]}) } else { json!({}) })
    };
    (0..=times).map(definition).collect::<Map<_, _>>().into()
}

#[test]
fn a_file_past_a_limit_is_refused_by_the_name_of_the_limit() {
    let project = branched("limits", ORDER_PLACED);
    project.write("old.json", project.read(FILE));
    let defining = |definitions: Value| {
        let mut contract = project.json("old.json");
        contract["$defs"] = definitions;
        contract["properties"]["total"] = json!({"$ref": "#/$defs/0"});
        contract.to_string()
    };
    let is_refused = |limit: &str| {
        for command in [&["diff", "old.json", FILE][..], &["check"], &["generate"]] {
            let run = limited(&project, MEMORY_LIMIT, command).expect(2).says(FILE).says(limit);
            assert_eq!(run.stdout, "");
        }
    };
    let cycle = json!({"0": {"$ref": "#/$defs/1"}, "1": {"$ref": "#/$defs/0"}});
    for (text, limit) in [
        ("[".repeat(100_000) + &"]".repeat(100_000), "nesting limit"),
        (defining(cycle), "nesting limit"),
        (defining(doubling(40)), "work limit"),
    ] {
        project.write(FILE, text);
        is_refused(limit);
    }
    File::create(project.path(FILE)).unwrap().set_len(1 << 30).unwrap();
    is_refused("file size limit");
}

#[test]
fn a_write_that_fails_or_is_killed_leaves_the_old_contract_whole() {
    let long_docs = ORDER_PLACED.replace("An order was placed.", &"Placed. ".repeat(200));
    let project = generated("interrupted", &long_docs);
    let written = project.read(FILE);
    project.edit(FILE, "Placed. ", "Ordered. ");
    let stale = project.read(FILE);

    // With its signal ignored, the limit fails a write as a full disk does.
    let full_disk = format!("trap '' XFSZ; {FILE_LIMIT}");
    limited(&project, &full_disk, &["generate"]).expect(2).says("cannot write");
    assert_eq!((project.read(FILE), project.files("schemas").len()), (stale.clone(), 1));

    // Otherwise the signal kills the process in the middle of the write.
    let killed = limited(&project, FILE_LIMIT, &["generate"]).never_says("panicked");
    assert!(!(0..=2).contains(&killed.code), "{killed}");
    assert_eq!((project.read(FILE), project.files("schemas").len()), (stale, 2));
    project.run(&["generate"]).expect(0);
    assert_eq!(project.files("schemas").len(), 1);
    assert_eq!(project.read(FILE), written.replace("1.0.0", "1.0.1"));
}

#[test]
fn output_that_cannot_be_written_is_no_panic() {
    let project = Project::new("check-no-output", &format!("{ORDER_PLACED}{ORDER_PAID}"));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    Run::of(project.command().arg("generate").stdout(writer)).expect(0);
    project.run(&["check"]).expect(0).says("2 same");

    let full = File::options().write(true).open("/dev/full").unwrap();
    Run::of(project.command().arg("check").stdout(full)).expect(2).says("cannot write to stdout");
}
