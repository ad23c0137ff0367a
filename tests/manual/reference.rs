use outbox_contracts_tests::{Output, cli, output, repository};

use crate::page::Page;

fn run(arguments: &[&str]) -> Output {
    output(&mut cli(repository(), arguments))
}

fn with_config(text: impl AsRef<[u8]>) -> Output {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("outbox.toml"), text).unwrap();
    output(&mut cli(folder.path(), &["sql"]))
}

#[test]
fn the_reference_lists_every_command() {
    let help = run(&["--help"]).exits(0).stdout;
    let listed = help.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap();
    let commands = listed.lines().filter(|line| !line.starts_with("   "));
    let commands = commands.map(|line| line.split_whitespace().next().unwrap());
    let reference = Page::read("docs/reference.md").text;
    let section = reference.split("\n## ").find(|it| it.starts_with("Commands")).unwrap();
    for command in commands.filter(|command| *command != "help") {
        assert!(section.contains(&format!("`{command}`")), "{command} is not listed");
        run(&[command, "--help"]).exits(0);
    }
}

#[test]
fn each_shell_gets_completions() {
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        run(&["completions", shell]).exits(0).says("against");
    }
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |heading: &str| {
        let text = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        text.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
    };
    for page in Page::all() {
        let links = page.prose().flat_map(|prose| prose.split("](").skip(1));
        for link in links.map(|rest| rest.split(')').next().unwrap()) {
            if link.starts_with("https://") {
                continue;
            }
            let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
            let target =
                if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            assert!(target.exists(), "{link} in {}", page.path.display());
            if !fragment.is_empty() {
                let text = Page::read(target).text;
                let mut headings = text.lines().filter(|line| line.starts_with('#'));
                assert!(
                    headings.any(|line| anchor(line) == fragment),
                    "{link} in {}",
                    page.path.display()
                );
            }
        }
    }
}

#[test]
fn every_page_with_rust_in_it_is_a_doctest() {
    let listed = std::fs::read_to_string(repository().join("tests/src/manual.rs")).unwrap();
    for page in Page::all().iter().filter(|page| page.text.contains("```rust")) {
        let name = page.path.file_name().unwrap().to_str().unwrap();
        assert!(listed.contains(&format!("/{name}\"")), "add {name} to tests/src/manual.rs");
    }
}

#[test]
fn every_example_of_settings_is_accepted() {
    let sections = [
        "[contracts]",
        "[[waiver]]",
        "[database]",
        "[debezium]",
        "[relay]",
        "[status]",
        "[[capture]]",
    ];
    let mut examples = 0;
    for page in Page::all() {
        for (language, block) in page.blocks() {
            if language == "toml" && sections.iter().any(|section| block.starts_with(section)) {
                with_config(block).exits(0);
                examples += 1;
            }
        }
    }
    assert!(examples >= sections.len());
}

#[test]
fn settings_of_format_1_open_however_they_are_saved() {
    let stored = include_str!("stored/outbox.format-1.toml");
    let clean = with_config(stored).exits(0).says(r#""sales"."events""#).stdout;
    assert_eq!(with_config(format!("\u{feff}{}", stored.replace('\n', "\r\n"))).stdout, clean);
}

#[test]
fn a_mistake_in_the_settings_is_named() {
    with_config("[database]\n\ntabel = 'x'")
        .exits(2)
        .says("outbox.toml:3")
        .says("did you mean `table`?");
    with_config("[database]\ndelivery = 'poling'").exits(2).says("did you mean `polling`?");
    with_config("format = 2\n[later]").exits(2).says("upgrade");
    with_config("format = 0").exits(2).says("correct `format`");
    with_config(b"\xff\xfe[\0").exits(2).says("save it as UTF-8");
}

#[test]
fn a_secret_of_the_wrong_type_is_not_repeated() {
    for setting in [
        "[relay.http]\nheaders = 'Authorization: Bearer 424242'",
        "[relay.http]\nheaders = 'a\", expected 424242'",
        "[relay.http]\nheaders = { Token = 424242 }",
        "[relay.kafka]\nproperties = 'sasl.password=424242'",
    ] {
        let output = with_config(setting).exits(2).says("outbox.toml:2: invalid type: ");
        assert!(!output.stderr.contains("424242"), "{}", output.stderr);
    }
}

#[test]
fn a_flag_that_would_do_nothing_is_refused() {
    run(&["doctor", "--database-url=none", "--allow=wal-levle"]).exits(2).says("'wal-level'");
    run(&["relay", "--database-url=none", "--patience=1s"]).exits(2).says("--once");
}

#[test]
fn a_port_to_listen_on_may_be_a_number() {
    with_config("[relay]\nlisten = 9464").exits(0);
    with_config("[relay]\nlisten = 70000").exits(2).says("`listen` must be a port");
}

#[test]
fn explain_covers_the_rules_of_doctor_and_status() {
    run(&["explain", "wal-level"]).exits(0).says("wal_level = logical");
    run(&["explain", "no-effect"]).exits(0).says("replay resend");
    run(&["explain"]).exits(0).says("slot-lost").says("quarantined");
}
