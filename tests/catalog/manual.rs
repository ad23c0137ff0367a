//! The examples in `docs/catalog.md` and `docs/ci.md`.

use outbox_contracts_tests::repository;

use crate::ci::actionlint;
use crate::fixture::Folder;

fn blocks(language: &str) -> Vec<String> {
    let read = |file| std::fs::read_to_string(repository().join(file)).unwrap();
    let page = read("docs/catalog.md") + &read("docs/ci.md");
    let fenced = page.split("```").skip(1).step_by(2);
    fenced
        .filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.into()))
        .collect()
}

#[test]
fn each_command_prints_what_the_page_shows() {
    let folder = Folder::shop();
    folder.write("consumers/ledger.toml", blocks("toml").join("\n"));
    folder.write("captured.jsonl", &blocks("json")[0]);
    let sessions = blocks("console");
    assert_eq!(sessions.len(), 4);
    for session in sessions {
        let (command, shown) = session.split_once('\n').unwrap();
        let arguments: Vec<&str> = command.split(' ').skip(2).collect();
        assert_eq!(folder.run(&arguments).stdout, shown, "{command}");
    }
}

#[test]
fn the_workflow_fits_the_action() {
    actionlint(&blocks("yaml")[0].replace("OWNER/REPOSITORY@REVISION", "./")).exits(0);
}
