//! `diff` on any two files.

use std::process::Stdio;

use outbox_contracts_tests::project::{Project, Run};
use serde_json::{Value, json};

use crate::shop::rules;

/// A contract as the first release wrote it. Every later release must still read it.
const FORMAT_1: &str = include_str!("format-1/order/OrderPlaced.v1.json");

fn diff(old: impl ToString, new: impl ToString, flags: &[&str]) -> Run {
    let project = Project::empty("check-diff");
    project.write("old.json", old.to_string());
    project.write("new.json", new.to_string());
    project.run(&[&["diff", "old.json", "new.json"], flags].concat())
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

#[test]
fn the_exit_code_follows_the_verdict() {
    let old = object(json!({"a": {"type": "integer", "format": "int32"}}));
    let added =
        object(json!({"a": {"type": "integer", "format": "int32"}, "b": {"type": "string"}}));
    let widened = object(json!({"a": {"type": "integer", "format": "int64"}}));
    let cases = [
        (format!("\u{feff}{old:#}").replace('\n', "\r\n"), "full", "same", 0),
        (added.to_string(), "full", "additive", 0),
        (widened.to_string(), "full", "breaking", 1),
        (widened.to_string(), "forward", "breaking", 1),
        (widened.to_string(), "backward", "additive", 0),
    ];
    for (new, mode, verdict, code) in cases {
        let report = diff(&old, new, &["--format=json", "--mode", mode]).expect(code).json();
        assert_eq!(report["contracts"][0]["verdict"], verdict);
        assert_eq!(report["passed"], code == 0);
    }
}

#[test]
fn an_unknown_keyword_is_a_warning() {
    diff("{}", json!({"maxLenght": 3}), &[]).expect(0).says("warning[unknown-keyword]");
}

#[test]
fn published_contracts_are_compared_with_their_routing() {
    let new = FORMAT_1.replace(r#""kind": "delta""#, r#""kind": "snapshot""#);
    let report = diff(FORMAT_1, new, &["--format=json"]).expect(1).json();
    assert_eq!(rules(&report), ["kind-changed"]);
    assert_eq!(report["contracts"][0]["name"], "OrderPlaced");
}

#[test]
fn a_changed_topic_is_found_however_the_version_is_spelt() {
    for version in [json!(1), json!(1.0)] {
        let mut new: Value = serde_json::from_str(FORMAT_1).unwrap();
        new["x-outbox"]["topic"] = json!("orders");
        new["properties"]["version"]["const"] = version;
        let report = diff(FORMAT_1, new, &["--format=json"]).expect(1).json();
        assert_eq!(rules(&report), ["topic-changed"]);
    }
}

#[test]
fn routing_that_cannot_be_read_is_not_passed_over() {
    let damaged = FORMAT_1.replace(r#""kind": "delta""#, r#""kind": "Snapshot""#);
    diff(FORMAT_1, damaged, &[]).expect(2).says("new.json").says("`x-outbox` block is not valid");
    let mut nameless: Value = serde_json::from_str(FORMAT_1).unwrap();
    nameless["properties"]["version"] = json!({"enum": [1]});
    diff(nameless.to_string(), nameless.to_string(), &[]).expect(2).says("names no event");
    diff(FORMAT_1, nameless, &[]).expect(2).says("new.json").says("names no event");
    let newer = FORMAT_1.replace(r#""format": 1"#, r#""format": 3"#);
    diff(&newer, &newer, &[]).expect(2).says("upgrade outbox-contracts");
}

#[test]
fn the_first_format_of_contract_files_is_still_read_and_written() {
    let folder = outbox_contracts_tests::repository().join("tests/check/format-1");
    let contracts = outbox_store::folder::read(&folder).unwrap();
    assert_eq!(contracts[0].render(None), FORMAT_1.replace("\r\n", "\n"));
}

#[test]
fn input_that_cannot_be_compared_names_the_file_and_the_fault() {
    let faults = [
        ("{".to_owned(), "not valid JSON"),
        (json!({"$ref": "other.json"}).to_string(), "cannot resolve"),
    ];
    for (new, fault) in faults {
        let run = diff("{}", new, &["--format=json"]).expect(2).says("new.json").says(fault);
        assert_eq!(run.stdout, "");
    }
    let project = Project::empty("check-absent");
    project.run(&["diff", "absent.json", "absent.json"]).expect(2).says("absent.json");
}

#[test]
fn a_closed_pipe_changes_neither_the_exit_code_nor_stderr() {
    let project = Project::empty("check-pipe");
    project.write("old.json", "true");
    project.write("new.json", "false");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = project.command();
    let run = Run::of(command.args(["diff", "old.json", "new.json"]).stdout(Stdio::from(writer)));
    assert_eq!(run.expect(1).stderr, "");
}

#[test]
fn a_list_of_breaks_that_is_cut_short_says_so() {
    let with = |of: &str| {
        let each = (0..101).map(|at| (format!("f{at}"), json!({"$ref": "#/$defs/shared"})));
        let shared = json!({"properties": {"a": {"type": of}}});
        json!({"properties": each.collect::<serde_json::Map<_, _>>(), "$defs": {"shared": shared}})
    };
    diff(with("string"), with("integer"), &[]).expect(1).says("there may be more breaks");
}

#[test]
fn a_reference_to_an_integer_format_means_its_range() {
    let old = json!({"properties": {"size": {"type": "integer", "minimum": 0, "maximum": 255}}});
    let new = |format| {
        json!({
            "properties": {"size": {"$ref": "#/$defs/Size"}},
            "$defs": {"Size": {"type": "integer", "format": format}},
        })
    };
    diff(&old, new("uint8"), &[]).expect(0).says("same");
    diff(&old, new("uint16"), &[]).expect(1).says(r#"{"size":256}"#);
}

#[test]
fn removing_an_optional_property_breaks_old_consumers_of_open_and_closed_objects() {
    for is_open in [true, false] {
        let with = |properties| json!({"properties": properties, "additionalProperties": is_open});
        let (old, new) = (with(json!({"a": {}, "b": {"type": "string"}})), with(json!({"a": {}})));
        diff(&old, &new, &["--mode=forward"]).expect(1).says("property-removed");
        diff(&old, &new, &["--mode=backward"]).expect(if is_open { 0 } else { 1 });
    }
}

#[test]
fn references_to_local_files_are_followed_in_every_draft() {
    let project = Project::empty("check-files");
    let drafts = [
        "http://json-schema.org/draft-04/schema#",
        "http://json-schema.org/draft-07/schema#",
        "https://json-schema.org/draft/2020-12/schema",
    ];
    let spellings = [
        "parts/money.json",
        "./parts/money.json",
        "file://parts/money.json",
        "https://example.com/s/parts/money.json",
    ];
    for (draft, spelling) in drafts.iter().flat_map(|draft| spellings.map(|it| (draft, it))) {
        for (side, most) in [("old", 9), ("new", 10)] {
            let id = if draft.contains("04") { "id" } else { "$id" };
            let properties = json!({"total": {"$ref": format!("{spelling}#/definitions/Money")}});
            let order = json!({"$schema": draft, id: "https://example.com/s/order.json", "properties": properties});
            // It refers within itself, up a folder, and back to the first file.
            let money = object(
                json!({"cents": {"$ref": "#/definitions/Cents"}, "of": {"$ref": "../order.json"}}),
            );
            let definitions = json!({"Money": money, "Cents": {"$ref": "../cents.json"}});
            project.write(&format!("{side}/order.json"), order.to_string());
            project.write(
                &format!("{side}/parts/money.json"),
                json!({"$schema": draft, "definitions": definitions}).to_string(),
            );
            project.write(
                &format!("{side}/cents.json"),
                format!("\u{feff}{}", json!({"type": "integer", "maximum": most})),
            );
        }
        project.run(&["diff", "old/order.json", "old/order.json"]).expect(0).says("same");
        let run = project.run(&["diff", "old/order.json", "new/order.json"]).expect(1);
        run.says("/total/cents").says(r#"{"total":{"cents":10}}"#);
    }
}

#[test]
fn only_local_files_are_followed_and_only_within_the_limits() {
    let project = Project::empty("check-file-limits");
    let refers_to = |reference: &str| {
        project.write("a.json", json!({"$ref": reference}).to_string());
        project.run(&["diff", "a.json", "a.json"]).expect(2)
    };
    project.write("b.json", "{}");
    refers_to(project.path("b.json").to_str().unwrap()).says("nothing is fetched");
    refers_to(&format!("file://{}", project.path("b.json").display())).says("nothing is fetched");
    refers_to("b.json#/gone").says("\"b.json#/gone\"");
    refers_to("gone.json").says("there is no file gone.json");
    refers_to("a.json").says("cycle");
    project.write("b.json", r#"{"$defs": {"unused": {"$ref": "gone.json"}}}"#);
    project.write("a.json", r#"{"$ref": "b.json"}"#);
    project.run(&["diff", "a.json", "a.json"]).expect(0);
    project.write("b.json", "{");
    refers_to("b.json").says("b.json is not valid JSON");
    for at in 0..1002 {
        let next = json!({"items": {"$ref": format!("{}.json", at + 1)}});
        project.write(&format!("{at}.json"), next.to_string());
    }
    refers_to("0.json").says("the limit of 1000 files");

    // Digits that a float loses count in every file.
    for (side, digit) in [("old", 1), ("new", 2)] {
        project.write(&format!("{side}/a.json"), r#"{"$ref": "b.json"}"#);
        project.write(
            &format!("{side}/b.json"),
            format!(r#"{{"maximum": 1.0000000000000000000{digit}}}"#),
        );
    }
    project.run(&["diff", "old/a.json", "new/a.json"]).expect(1).says("undecided");
}
