//! The manual's pages, as steps to follow.

use std::process::Command;

use outbox_contracts_tests::{Database, Output, binary, output, repository};

/// The fenced blocks of `language` under a second-level heading.
pub fn blocks(page: &str, heading: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(repository().join("docs").join(page)).unwrap();
    let section = text.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let fenced = section.split("```").skip(1).step_by(2).map(|it| it.split_once('\n').unwrap());
    fenced.filter(|(label, _)| label.starts_with(language)).map(|(_, it)| it.to_owned()).collect()
}

/// Asserts that the page's Rust is the code under test, imports and layout aside.
#[track_caller]
pub fn assert_quoted(block: &str, source: &str) {
    let squeezed = |text: &str| -> String {
        let code = text.lines().filter(|line| !line.starts_with("use ") && !line.starts_with("# "));
        code.flat_map(str::chars).filter(|it| !it.is_whitespace() && *it != ',').collect()
    };
    assert!(squeezed(source).contains(&squeezed(block)), "the tests do not run:\n{block}");
}

/// Runs each `$` line of `console`, and checks that it prints the lines under it.
pub fn follow(db: &Database, console: &str) -> Vec<Output> {
    let path = format!("{}:{}", binary().parent().unwrap().display(), env!("PATH"));
    let run = |step: &str| {
        let mut lines = step.lines();
        let mut shell = Command::new("sh");
        shell.args(["-c", lines.next().unwrap()]).current_dir(db.folder());
        let ran = output(shell.env("PATH", &path).env("DATABASE_URL", db.url()));
        lines.fold(ran.exits(step.contains("\nerror[").into()), |ran, line| ran.says(line.trim()))
    };
    format!("\n{console}").split("\n$ ").skip(1).map(run).collect()
}
