//! The examples in `docs/publishing.md`.

use outbox_contracts_tests::repository;

use crate::fixture::Folder;

fn blocks(language: &str) -> Vec<String> {
    let page = std::fs::read_to_string(repository().join("docs/publishing.md")).unwrap();
    let fenced = page.split("```").skip(1).step_by(2);
    fenced
        .filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.into()))
        .collect()
}

#[test]
fn each_command_prints_what_the_page_shows() {
    let folder = Folder::shop();
    folder.write("consumers/ledger.toml", blocks("toml")[..2].join("\n"));
    folder.write("captured.jsonl", &blocks("json")[0]);
    let sessions = blocks("console");
    assert_eq!(sessions.len(), 3);
    for session in sessions {
        let (command, shown) = session.split_once('\n').unwrap();
        let arguments: Vec<&str> = command.split(' ').skip(2).collect();
        assert_eq!(folder.run(&arguments).stdout, shown, "{command}");
    }
}
