//! The `validate` command.

use std::fs::File;

use outbox_contracts_tests::{Output, cli};
use serde_json::{Value, json};

use crate::fixture::{Folder, parcel};

fn payload(field: &str, value: Value) -> Value {
    json!({"type": "Parcel", "version": 1, "id": "0198c5a2-7e3b-7c41-9d2f-5b8e1a6c4f03", field: value})
}

fn valid() -> Value {
    payload("weight", json!(1))
}

fn invalid() -> Value {
    payload("items", json!([{"sku": "a"}, {"sku": 2}]))
}

fn validate(input: impl AsRef<[u8]>) -> Output {
    let folder = Folder::with(&[parcel(1)]);
    folder.write("in.json", input);
    folder.run(&["validate", "in.json", "--format", "json"])
}

/// The line and path of each fault.
fn faults(input: impl AsRef<[u8]>) -> Vec<String> {
    let output = validate(input).exits(1);
    let faults = output.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    faults.map(|fault| format!("{}{}", fault["line"], fault["path"].as_str().unwrap())).collect()
}

#[test]
fn valid_payloads_pass_in_every_layout() {
    let (one, many) = (valid(), json!([valid(), valid()]));
    for input in [
        format!("{one}\n\n{one}"),
        format!("\u{feff}{one}\r\n{one}\r\n"),
        format!("{one:#}\n{one:#}\n"),
        format!("{many}"),
        format!("{one} {}", payload("version", json!(1.0))),
        format!("\u{feff}\n{many:#}"),
        format!("[\n{one}\n,{one}]"),
    ] {
        validate(input).exits(0).says("2 valid, 0 invalid");
    }
}

#[test]
fn a_fault_names_its_line_and_path() {
    let (good, bad) = (valid(), invalid());
    assert_eq!(faults(format!("{good}\n\n{bad}\n{good}\n")), ["3/items/1/sku"]);
    assert_eq!(faults(format!("\n[\n\n{good},\n{bad}\n]")), ["5/items/1/sku"]);
    assert_eq!(faults(format!("{good:#}\n{bad:#}")), ["7/items/1/sku"]);
    assert_eq!(faults(payload("id", json!("no uuid")).to_string()), ["1/id"]);
}

#[test]
fn a_fault_names_its_contract_if_there_is_one() {
    let fault = validate(invalid().to_string()).json();
    assert_eq!((&fault["name"], &fault["version"]), (&json!("Parcel"), &json!(1)));
    assert!(validate("{}").json()["name"].is_null());
}

#[test]
fn a_fault_in_a_union_is_found_in_the_variant_that_was_meant() {
    assert_eq!(faults(payload("to", json!({"city": 1})).to_string()), ["1/to/city"]);
    let route = json!({"kind": "sea", "berth": "nine"});
    assert_eq!(faults(payload("route", route).to_string()), ["1/route/berth"]);
}

#[test]
fn a_damaged_line_spoils_only_itself() {
    let (good, bad) = (valid(), invalid());
    assert_eq!(
        faults(format!("{{\"type\":\n{good}\nnonsense\n{bad}")),
        ["1", "3", "4/items/1/sku"]
    );
    assert_eq!(faults(format!("{{\"type\":\"Par\n{bad}")), ["1", "2/items/1/sku"]);
    assert_eq!(
        faults([b"\"\xe9\"\n", bad.to_string().as_bytes()].concat()),
        ["1", "2/items/1/sku"]
    );
    assert_eq!(faults("{\n\"a\": 1,\n}"), ["3"]);
}

#[test]
fn a_payload_without_a_contract_is_invalid() {
    validate(payload("type", json!("Parsel")).to_string()).exits(1).says("did you mean `Parcel`?");
    validate(payload("version", json!(2)).to_string()).exits(1).says("Parcel v2 is not published");
    assert_eq!(faults(payload("version", json!("1")).to_string()), ["1/version"]);
    assert_eq!(faults("{}\nnull"), ["1/type", "2"]);
    validate(json!(valid().to_string()).to_string()).exits(1).says("encoded twice");
}

#[test]
fn a_payload_cannot_break_or_reorder_a_line_of_the_output() {
    let folder = Folder::with(&[parcel(1)]);
    folder.write("in.json", payload("type", json!("a\n\u{202e}b")).to_string());
    folder.run(&["validate", "in.json"]).exits(1).says(r"a\u000a\u202eb");
}

#[test]
fn stdin_is_read_when_no_file_is_named() {
    let folder = Folder::with(&[parcel(1)]);
    folder.write("in.jsonl", format!("{}\n{}\n", valid(), invalid()));
    let input = File::open(folder.path("in.jsonl")).unwrap();
    let output = cli(folder.root(), &["validate"]).stdin(input).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(output.stdout.starts_with(b"stdin:2: Parcel v1: /items/1/sku: "));
}

#[test]
fn input_that_cannot_be_checked_is_not_a_pass() {
    validate("\n").exits(2).says("no payloads");
    validate(b"\xff\xfe{\0}\0").exits(2).says("not UTF-8");
    validate("[".repeat(100_000) + &"]".repeat(100_000)).exits(2).says("nesting limit");
    validate(" ".repeat(17 << 20)).exits(2).says("size limit of 16 MiB");
    Folder::with(&[parcel(1)]).run(&["validate", "absent.json"]).exits(2).says("absent.json");
    let folder = Folder::empty();
    folder.write("schemas/in.json", valid().to_string());
    folder.run(&["validate", "schemas/in.json"]).exits(2).says("holds no contracts");
}
