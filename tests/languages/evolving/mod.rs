//! Follows `docs/evolving.md` from the failed check to the retired version, while a Rust and a
//! Python consumer read from Kafka.

mod services;
mod version_1;
mod version_2;

use outbox_contracts_tests::project::Project;

use self::services::{Sent, Services, ledger_after, ledger_before};

const PAGE: &str = include_str!("../../../docs/evolving.md");
const VERSION_1: &str = include_str!("version_1.rs");
const VERSION_2: &str = include_str!("version_2.rs");
const LIB: &str = "src/lib.rs";

fn blocks(language: &str) -> impl Iterator<Item = &'static str> {
    let fenced = PAGE.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    fenced.filter(move |(info, _)| info.starts_with(language)).map(|(_, text)| text)
}

/// Runs the session's command. Each line under it must be part of what is printed.
fn follow(project: &Project, session: &str) {
    let (command, shown) = session.split_once('\n').unwrap();
    let arguments: Vec<&str> = command.split(' ').skip(2).collect();
    let run = project.run(&arguments).expect(shown.contains("error[").into());
    shown.lines().fold(run, |run, line| run.says(line));
}

fn list_versions(project: &Project, consumer: &str, versions: &str) {
    let manifest = blocks("toml").next().unwrap().replace("[1, 2]", versions);
    project.write(&format!("consumers/{consumer}.toml"), manifest);
}

/// Merges the work so far into `main`, and starts on the next change.
fn release(project: &Project) {
    project.git(&["add", "src", "schemas", "consumers", "Cargo.toml", "Cargo.lock"]);
    project.git(&["commit", "--quiet", "--message=Release"]);
    project.git(&["branch", "--force", "main"]);
}

#[test]
fn the_page_quotes_the_code_that_is_run() {
    let squeezed = |text: &str| text.split_whitespace().collect::<String>().replace(",)", ")");
    let sources = [VERSION_1, VERSION_2, include_str!("services.rs"), include_str!("reports.py")];
    for block in blocks("rust").chain(blocks("python")) {
        assert!(sources.iter().any(|it| squeezed(it).contains(&squeezed(block))), "{block}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_breaking_change_ships_with_each_effect_counted_once() {
    let sessions: Vec<_> = blocks("console").collect();
    let [refused, would_park, still_read] = sessions.try_into().unwrap();
    let project = Project::new("evolving", "");
    project.git(&["init", "--quiet", "--initial-branch=work"]);
    project.write(LIB, VERSION_1);
    list_versions(&project, "ledger", "[1]");
    list_versions(&project, "reports", "[1]");
    project.run(&["generate"]).expect(0);
    release(&project);
    let mut services = Services::start().await;
    let pool = services.db.pool().clone();
    services.deploy_ledger(ledger_before(pool.clone())).await;
    services.deploy_reports(&project, "before").await;
    services.issue(Sent::Version1).await;

    // 1. The check fails.
    let (second, _) = VERSION_2.split_at(VERSION_2.rfind("#[derive").unwrap());
    project.write(LIB, second.replace("version = 2", "version = 1"));
    follow(&project, refused);

    // 2. Version 2 is released beside version 1.
    project.write(LIB, VERSION_2);
    project.run(&["generate"]).expect(0);
    follow(&project, would_park);
    release(&project);

    // 3. The ledger moves.
    services.issue(Sent::Version1).await;
    services.deploy_ledger(ledger_after(pool.clone())).await;
    let manifest = project.path("consumers/ledger.toml");
    list_versions(&project, "ledger", "[1, 2]");
    ledger_after(pool.clone()).check_manifest(&manifest).unwrap();
    services.issue(Sent::Version1).await;

    // 4. Both versions are sent. The ledger is rolled back for a while, and the reports move late.
    services.issue(Sent::Both).await;
    services.deploy_ledger(ledger_before(pool.clone())).await;
    services.issue(Sent::Both).await;
    services.until_read_by("reports").await;
    services.until_read_by("ledger").await;
    services.issue(Sent::Both).await;
    services.deploy_ledger(ledger_after(pool.clone())).await;
    services.deploy_reports(&project, "after").await;
    list_versions(&project, "reports", "[1, 2]");
    services.issue(Sent::Both).await;

    // 5. Version 2 is sent alone, and version 1 is retired.
    services.issue(Sent::Version2).await;
    project.write(LIB, second);
    follow(&project, still_read);
    list_versions(&project, "ledger", "[2]");
    list_versions(&project, "reports", "[2]");
    ledger_after(pool).check_manifest(&manifest).unwrap();
    project.run(&["generate"]).expect(0);
    project.run(&["check"]).expect(0);
    assert_eq!(project.json("schemas/invoice/InvoiceIssued.v1.json")["x-outbox"]["retired"], true);

    services.issue(Sent::Version2).await;
    services.assert_each_effect_once().await;
}
