//! Every command, flag, choice of value and environment variable, as `-h` lists them.

use outbox_contracts_tests::{cli, output, repository};

use crate::frozen::{Facts, assert_kept};

#[test]
fn released_commands_and_flags_are_still_there() {
    let mut facts = Facts::new();
    collect(&[], &mut facts);
    assert_kept("flags", &facts);
}

fn collect(command: &[&str], facts: &mut Facts) {
    let help = output(cli(repository(), command).arg("-h")).exits(0).stdout;
    let prefix = [&["outbox-contracts"], command].concat().join(" ");
    let mut positionals = 0;
    for (heading, entry) in entries(&help) {
        let (spelling, about) = entry.split_once("  ").unwrap_or((&entry, ""));
        let name = if heading == "Commands:" {
            if spelling != "help" {
                collect(&[command, &[spelling]].concat(), facts);
            }
            spelling.to_owned()
        } else if spelling.starts_with('-') {
            flag_without_value_name(spelling)
        } else {
            positionals += 1;
            format!("(argument {positionals})")
        };
        facts.insert(format!("{prefix} {name}"));
        for label in ["possible values", "env"] {
            for item in bracketed(about, label) {
                facts.insert(format!("{prefix} {name} {label}: {item}"));
            }
        }
    }
}

/// Each entry of the help under its heading, with its wrapped lines joined.
fn entries(help: &str) -> Vec<(&str, String)> {
    let mut heading = "";
    let mut entries: Vec<(&str, String)> = Vec::new();
    for line in help.lines().filter(|line| !line.trim().is_empty()) {
        let text = line.trim_start();
        match line.len() - text.len() {
            0 => heading = line,
            2 | 6 => entries.push((heading, text.to_owned())),
            _ if heading.starts_with("Usage:") => {}
            _ => entries.last_mut().unwrap().1 += &format!("  {text}"),
        }
    }
    entries
}

fn flag_without_value_name(spelling: &str) -> String {
    match spelling.split_once(" <") {
        Some((flag, _)) => format!("{flag} VALUE"),
        None => spelling.to_owned(),
    }
}

/// The items of `[label: a, b]`.
fn bracketed(about: &str, label: &str) -> Vec<String> {
    let about = about.split_whitespace().collect::<Vec<_>>().join(" ");
    let Some((_, rest)) = about.split_once(&format!("[{label}: ")) else { return Vec::new() };
    let list = rest.split([']', '=']).next().unwrap();
    list.split(", ").map(str::to_owned).collect()
}
