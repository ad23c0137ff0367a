//! The released code and the new code read each other's messages.

use outbox_contracts_tests::project::Project;
use serde_json::{Value, json};

use crate::shop::*;

/// The schema says "a string" before and after, so only the real types show the change.
pub const WITH_CONTACT: &str = r#"
#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order", version = 1)]
pub struct OrderPlaced { #[outbox(key)] pub id: String, pub contact: Contact }

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Contact(String);

impl TryFrom<String> for Contact {
    type Error = &'static str;
    fn try_from(text: String) -> Result<Self, Self::Error> {
        if true { Ok(Self(text)) } else { Err("a contact needs an @") }
    }
}
"#;

fn git_state(project: &Project) -> [String; 3] {
    [&["status", "--porcelain", "--ignored"][..], &["worktree", "list"], &["for-each-ref"]]
        .map(|arguments| project.git(arguments))
}

#[test]
fn a_break_that_no_schema_shows_comes_with_the_types_own_error() {
    let project = branched("crossed", WITH_CONTACT);
    project.run(&["check"]).expect(0).never_says("Building the released code");
    project.edit(LIB, "if true", "if text.contains('@')");
    let before = git_state(&project);

    project.run(&["check"]).expect(1).says("Building the released code").says("needs an @");
    assert_eq!(git_state(&project), before);
    let again = project.run(&["check", "--format=json"]).expect(1);
    let report = again.never_says("Building the released code").json();
    let finding = findings(&report)[0];
    assert_eq!(report["contracts"][0]["verdict"], "breaking");
    assert_eq!([&finding["rule"], &finding["path"]], ["message-refused", "/contact"]);
    assert_eq!(
        (&finding["example"], &finding["proof"]["written_by"]),
        (&json!(null), &json!("old"))
    );

    project.run(&["check", "--mode=forward"]).expect(0);
    let waiver =
        format!("[[waiver]]\nfingerprint = {}\nreason = 'None was sent.'", finding["fingerprint"]);
    project.write("outbox.toml", waiver);
    project.run(&["check"]).expect(0).says("waived");
    project.edit(LIB, "needs an @", "is reworded");
    project.run(&["check"]).expect(0).says("waived").says("is reworded");
}

#[test]
fn two_checks_at_once_share_one_build_of_the_released_code() {
    let project = branched("crossed-at-once", WITH_CONTACT);
    project.edit(LIB, "if true", "if text.contains('@')");
    let runs = std::thread::scope(|scope| {
        let checks = [(); 2].map(|()| scope.spawn(|| project.run(&["check"])));
        checks.map(|check| check.join().unwrap().expect(1).says("needs an @"))
    });
    let builds = runs.iter().filter(|run| run.stderr.contains("Building the released code"));
    assert_eq!(builds.count(), 1);
}

#[test]
fn events_that_share_a_process_are_each_read_though_one_moves_and_one_ends_it() {
    let event = |number: u32| {
        let more = if number == 3 { "pub mark: Mark" } else { "" };
        format!(
            r#"#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
            #[outbox(aggregate = "order", version = 1)]
            pub struct Step{number:02} {{ #[outbox(key)] pub id: u8, pub contact: Contact, {more} }}"#
        )
    };
    let mark = r#"#[derive(Serialize, Deserialize, JsonSchema)] #[serde(from = "String")]
        pub struct Mark(String);
        impl From<String> for Mark { fn from(text: String) -> Self {
            if text.starts_with(char::from(126)) { std::process::exit(3) } Self(text)
        } }"#;
    let events: String = (0..17).map(event).collect();
    let project = branched("crossed-batch", &format!("{WITH_CONTACT}{mark}{events}"));
    project.edit(LIB, "if true", "if text.contains('@')");
    project.edit(LIB, &event(9), &format!("pub mod moved {{ use super::*; {} }}", event(9)));
    project.edit(
        LIB,
        "if text.starts_with(char::from(126)) { std::process::exit(3) } Self(text)",
        r#"Self(format!("~{}", text.trim_start_matches('~')))"#,
    );

    let run = project.run(&["check", "--format=json"]).expect(1);
    let report = run.says("Step03 v1 may have changed").json();
    let refused = findings(&report).into_iter().filter(|it| it["rule"] == "message-refused");
    assert_eq!(refused.count(), 17, "{report:#}");
}

#[test]
fn every_build_must_read_the_captured_payloads() {
    let project = released("captured", &WITH_CONTACT.replace("if true", "if text != \"N/A\""));
    let payload = r#"{"type":"OrderPlaced","version":1,"id":"1","contact":"N/A"}"#;
    project.write("captured-payloads/OrderPlaced.v1.jsonl", format!("\u{feff}{payload}\r\n"));
    project.run(&["check"]).expect(1).says("captured-payload-refused");
    let file = |extension| project.path(&format!("captured-payloads/OrderPlaced.v1.{extension}"));
    std::fs::rename(file("jsonl"), file("NDJSON")).unwrap();
    project.run(&["check"]).expect(1).says("captured-payload-refused");
    project.edit(LIB, "text != \"N/A\"", "true");
    project.run(&["check", "--mode=backward"]).expect(0);
}

#[test]
fn a_reader_that_is_only_more_lenient_is_the_same() {
    let project = branched("lenient", ORDER_PLACED);
    let published = project.read(FILE);
    project.edit(LIB, "pub total", "#[serde(default, alias = \"sum\")] pub total");
    project.run(&["generate"]).expect(0);
    assert_eq!(project.report(0)["contracts"][0]["verdict"], "same");
    assert_eq!(project.read(FILE), published);

    let lenient = "#[derive(Deserialize, JsonSchema)] #[serde(untagged)]
        enum Loose { Number(i64), Text(String), Nothing(()) }
        fn loosely<'de, D: serde::Deserializer<'de>>(input: D) -> Result<i64, D::Error> {
            Ok(if let Loose::Number(total) = Loose::deserialize(input)? { total } else { 0 })
        }";
    let attributes =
        "#[serde(deserialize_with = \"loosely\")] #[schemars(with = \"Loose\")] pub total";
    project.set_source(&(ORDER_PLACED.replace("pub total", attributes) + lenient));
    assert_eq!(project.report(0)["contracts"][0]["verdict"], "same");
}

#[test]
fn a_value_that_only_rust_can_make_must_survive_too() {
    let project = branched("rust-only", ORDER_PLACED);
    let labels = "#[derive(Serialize, Deserialize, JsonSchema)] #[serde(deny_unknown_fields)]
        pub struct Labels { #[serde(flatten)] all: std::collections::HashMap<String, u8> }";
    let fields = "pub labels: Option<Labels>,
        #[serde(skip_serializing_if = \"Option::is_none\")] pub patch: Option<Option<u8>>, pub total";
    project.set_source(&(ORDER_PLACED.replace("pub total", fields) + labels));
    let report = project.report(1);
    let lost = findings(&report).into_iter().filter(|it| it["rule"] == "lost-on-reading");
    assert_eq!(lost.map(|it| &it["path"]).collect::<Vec<_>>(), ["/labels/*", "/patch"]);
}

#[test]
fn a_fault_that_the_release_has_too_is_only_a_warning() {
    let unreadable = "pub sizes: Sizes, pub total";
    let sizes = "#[derive(Serialize, Deserialize, JsonSchema)] #[serde(tag = \"kind\")]
        pub enum Sizes { ByCount { counts: std::collections::BTreeMap<u8, u8> } }";
    let project =
        Project::new("check-old-fault", &(ORDER_PLACED.replace("pub total", unreadable) + sizes));
    project.run(&["generate"]).expect(0);
    project.git(&["init", "--initial-branch=main"]);
    project.run(&["check"]).expect(1).says("error[unreadable-payload]");
    project.commit();
    project.git(&["switch", "--create", "change"]);
    project.edit(LIB, "pub total", "/* moved */ pub total");
    project.run(&["check"]).expect(0).says("warning[unreadable-payload]");
}

#[test]
fn a_name_that_was_removed_cannot_come_back_with_another_type() {
    let project = branched("reused", ORDER_PLACED);
    project.edit(LIB, "pub note: Option<String>,", "");
    project.run(&["generate", "--force"]).expect(0);
    project.commit();
    project.git(&["branch", "--force", "main"]);

    project.edit(LIB, "pub total", "pub note: Option<i64>, pub total");
    project.run(&["check"]).expect(1).says("removed-name-reused");
    project.edit(LIB, "Option<i64>", "Option<String>");
    project.run(&["generate"]).expect(0);
}

#[test]
fn a_waiver_hides_no_other_break_inside_the_same_variant() {
    let source = WITH_CONTACT.replace("pub contact: Contact", "pub reach: Reach")
        + "#[derive(Serialize, Deserialize, JsonSchema)] #[serde(tag = \"by\")]
           pub enum Reach { Mail { contact: Contact, note: Option<String> } }";
    let project = branched("waiver-nearby", &source);
    project.edit(LIB, ", note: Option<String>", "");
    project.run(&["generate", "--force"]).expect(0);
    let fingerprint = findings(&project.report(1))[0]["fingerprint"].clone();
    project.write(
        "outbox.toml",
        format!("[[waiver]]\nfingerprint = {fingerprint}\nreason = 'Unread.'"),
    );
    project.run(&["check"]).expect(0);

    project.edit(LIB, "if true", "if text.contains('@')");
    project.run(&["check"]).expect(1).says("message-refused").says("needs an @");
}

#[test]
fn a_waived_rename_or_a_waived_change_further_out_hides_no_break_in_the_code() {
    let source = WITH_CONTACT.replace("pub contact: Contact", "pub contact: Contact, reach: Reach")
        + "#[derive(Serialize, Deserialize, JsonSchema)]
           pub enum Reach { Mail { to: Contact }, Post { zip: u8 } }";
    let project = branched("waiver-above", &source);
    let strict = ("if true", "if text.contains('@')");
    let lossy = ("Ok(Self(text))", "Ok(Self(text.to_lowercase()))");
    let renamed = ("pub contact", "#[serde(alias = \"contact\")] pub email");
    let one_more = ("Post {", "Fax { line: u8 }, Post {");
    for (waived, rule, hidden, found) in [
        (renamed, "property-removed", strict, ["message-refused", "/contact"]),
        (one_more, "variant-added", strict, ["message-refused", "/reach/Mail/to"]),
        (one_more, "variant-added", lossy, ["value-changed", "/reach/Mail/to"]),
    ] {
        project.set_source(&source.replace(waived.0, waived.1));
        let report = project.report(1);
        assert_eq!(rules(&report), [rule]);
        project.write("outbox.toml", waiver(&fingerprint(&report, rule)));
        project.edit(LIB, hidden.0, hidden.1);
        let report = project.report(1);
        let is_found = |it: &&Value| [&it["rule"], &it["path"]] == found && it["level"] == "error";
        assert!(findings(&report).iter().any(is_found), "{report:#}");
        project.write("outbox.toml", "");
    }
}

#[test]
fn making_a_field_optional_needs_one_waiver() {
    let project = branched("one-waiver", ORDER_PLACED);
    project.edit(LIB, "customer_id: String", "customer_id: Option<String>");
    assert_eq!(rules(&project.report(1)), ["type-changed"]);
}

#[test]
fn a_feature_that_another_member_turns_on_is_seen_and_named() {
    let project = Project::empty("check-features");
    let package = |name: &str| format!("[package]\nname = '{name}'\nedition = '2024'\n");
    project.write("Cargo.toml", Project::workspace(&["events", "money", "reports"]));
    project
        .write("events/Cargo.toml", Project::package("events") + "money = { path = '../money' }");
    project.write(
        "events/src/lib.rs",
        "#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, outbox_contracts::OutboxEvent)]
         #[outbox(aggregate = \"order\", version = 1)]
         pub struct Paid { #[outbox(key)] id: u8, #[schemars(with = \"String\")] total: money::Amount }",
    );
    project.write("money/Cargo.toml", package("money") + "[features]\nserde-float = []");
    project.write(
        "money/src/lib.rs",
        "#[cfg(feature = \"serde-float\")] pub type Amount = f64;
         #[cfg(not(feature = \"serde-float\"))] pub type Amount = String;",
    );
    project.write(
        "reports/Cargo.toml",
        package("reports") + "[dependencies]\nmoney = { path = '../money' }",
    );
    project.write("reports/src/lib.rs", "");
    project.run(&["generate"]).expect(0);
    project.git(&["init", "--initial-branch=main"]);
    project.commit();

    project.edit("reports/Cargo.toml", "'../money'", "'../money', features = ['serde-float']");
    project.run(&["check", "--workspace", "--against=main"]).expect(1).says("`money/serde-float`");
}
