use outbox_contracts_tests::project::{Project, Run};
use outbox_contracts_tests::{Database, binary, repository};

use crate::page::Page;

/// Runs each `$` line in a shell. The lines under it must be part of what it prints, and `…` is a cut.
fn follow(project: &Project, console: &str, database_url: &str) {
    let path = format!("{}:{}", binary().parent().unwrap().display(), env!("PATH"));
    for step in format!("\n{console}").split("\n$ ").skip(1) {
        let mut lines = step.lines();
        let mut shell = project.program("sh");
        shell.args(["-c", lines.next().unwrap()]).env("PATH", &path);
        let run = Run::of(shell.env("DATABASE_URL", database_url));
        let shown = lines.flat_map(|line| line.split('…')).map(str::trim_end);
        shown.fold(run.expect(step.contains("\nerror[").into()), Run::says);
    }
}

fn apply(project: &Project, diff: &str) {
    let without = |sign| -> String {
        let kept = diff.lines().filter(|line| !line.starts_with(sign));
        kept.map(|line| format!("{}\n", &line[1..])).collect()
    };
    project.edit("src/main.rs", &without('+'), &without('-'));
}

#[tokio::test]
async fn getting_started_goes_from_a_struct_to_a_delivered_event() {
    let page = Page::read("docs/getting-started.md");
    let project = Project::empty("orders");
    let clone = format!("{}/", repository().display());
    let manifest = page.block("toml").replace("../outbox-contracts/", &clone);
    project.write("Cargo.toml", manifest + &Project::workspace(&[]));
    project.write("src/main.rs", page.block("rust"));
    project.git(&["init", "--quiet"]);
    let database = Database::new().await;

    for (language, block) in page.blocks() {
        match language {
            "console" => follow(&project, block, &database.url()),
            "diff" => apply(&project, block),
            _ => {}
        }
    }
    assert_eq!(database.value::<i64>("SELECT count(*) FROM outbox").await, 0);
    assert_eq!(database.value::<i64>("SELECT count(*) FROM outbox_printed").await, 1);
}

#[test]
fn the_readme_shows_what_check_really_prints() {
    let page = Page::read("README.md");
    let project = Project::new("readme", "");
    let event = page.block("rust").split("\nasync fn").next().unwrap();
    project.write("src/lib.rs", event);
    project.run(&["generate"]).expect(0);
    release(&project);
    project.edit("src/lib.rs", "total_cents: i64", "total_cents: String");
    follow(&project, page.block("console"), "");
}

#[test]
fn the_released_code_shows_the_break_that_the_page_describes() {
    let page = Page::read("docs/checking.md");
    let project = Project::new("cross-reading", "");
    project.write("src/main.rs", format!("{}fn main() {{}}\n", page.block("rust")));
    project.run(&["generate"]).expect(0);
    release(&project);
    apply(&project, page.block("diff"));
    follow(&project, page.block("console"), "");
}

fn release(project: &Project) {
    project.git(&["init", "--quiet", "--initial-branch=main"]);
    project.git(&["add", "--all"]);
    project.git(&["commit", "--message=Release"]);
    project.git(&["switch", "--create", "change"]);
}

#[test]
fn the_shops_published_contracts_are_current_and_unbroken() {
    let readme = Page::read("README.md").text;
    let (_, command) = readme.split_once("cargo run -- ").unwrap();
    let arguments = command.split(['#', '\n']).next().unwrap().split_whitespace();
    let mut check = Project::empty("shop").command();
    let check = check.current_dir(repository()).args(arguments).args(["--format", "json"]);

    let report = Run::of(check).expect(0).json();
    let contracts = report["contracts"].as_array().unwrap();
    assert_eq!(contracts.len(), 5);
    assert!(contracts.iter().all(|contract| contract["status"] != "unchecked"), "{report:#}");
}
