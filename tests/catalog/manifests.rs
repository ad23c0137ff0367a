//! The `consumers` command, in a folder with no Cargo project and no git.

use outbox_consumers::{Consumer, Consumers};
use outbox_contracts_tests::{Output, cli, output, repository};

use crate::fixture::{Folder, manifest, parcel};

fn check(manifest: &str) -> Output {
    let folder = Folder::with(&[parcel(1)]);
    folder.write("depot.toml", manifest);
    folder.run(&["consumers", "depot.toml", "--schemas", "schemas"])
}

#[test]
fn the_shops_manifests_fit_its_contracts() {
    Folder::shop().run(&["consumers"]).exits(0).says("Passed: 3 manifests against schemas");
    output(&mut cli(repository(), &["consumers"])).exits(0).says("Passed: 3 manifests");
}

#[test]
fn findings_come_in_the_formats_of_check() {
    let folder = Folder::with(&[parcel(1)]);
    folder.write("consumers/depot.toml", manifest(&["wieght"]));
    let report = folder.run(&["consumers", "--format=json"]).exits(1).json();
    assert_eq!(report["findings"][0]["rule"], "consumer-unknown-field");
    let annotation = "::error file=consumers/depot.toml,line=5,";
    folder.run(&["consumers", "--format=github"]).exits(1).says(annotation);
}

#[test]
fn a_junit_report_with_no_finding_still_has_a_test_case() {
    Folder::shop().run(&["consumers", "--format=junit"]).exits(0).says(r#"tests="1" failures="0""#);
}

#[test]
fn every_kind_of_path_is_accepted() {
    let fields =
        ["/to/city", "items/0/sku", "fees/*", "route/berth", "extra/any/thing", "a~1b", "type"];
    check(&manifest(&fields)).exits(0);
}

#[test]
fn a_field_cannot_start_a_line_of_the_output() {
    check(&manifest(&["a\n::notice::b"])).exits(1).says(r"`a\u000a::notice::b`");
}

#[test]
fn a_mistyped_field_gets_its_line_and_a_suggestion() {
    for (typed, meant) in [
        ("wieght", "weight"),
        ("to/citty", "to/city"),
        ("form/zpi", "from/zip"),
        ("items/sku", "items/*/sku"),
        ("items[].sku", "items/*/sku"),
        ("from.city", "from/city"),
        ("route/[kind=Air]/code", "route/[kind=air]/code"),
    ] {
        let output = check(&manifest(&[typed])).exits(1).says("error[consumer-unknown-field]");
        output.says("depot.toml:5").says(&format!("did you mean `{meant}`?"));
    }
}

#[test]
fn a_field_must_be_in_the_selected_variant() {
    check(&manifest(&["route/[kind=air]/berth"])).exits(1).says("it has code, flight, kind");
    check(&manifest(&["weight/grams"])).exits(1).says("`weight` has no fields");
}

#[test]
fn an_unknown_event_or_version_is_an_error() {
    let sound = manifest(&["weight"]);
    let event = check(&sound.replace("Parcel", "Parsel")).exits(1);
    event.says("error[consumer-unknown-event]").says("did you mean `Parcel`?");
    let version = check(&sound.replace("[1]", "[1, 3]")).exits(1);
    version.says("error[consumer-unknown-version]").says("Parcel is sent as v1");
}

#[test]
fn a_deprecated_version_warns_and_a_retired_one_fails() {
    let mut old = parcel(1);
    old.meta.deprecated = Some("Use version 2.".into());
    let folder = Folder::with(&[old.clone(), parcel(2)]);
    folder.write("consumers/depot.toml", manifest(&["weight"]));
    folder.run(&["consumers"]).exits(0).says("warning[consumer-reads-deprecated]");
    folder.run(&["consumers", "--deny-deprecated"]).exits(1).says("Use version 2.");

    old.meta.retired = true;
    folder.publish(&old);
    folder.run(&["consumers"]).exits(1).says("error[consumer-reads-retired]").says("sent as v2");
}

#[test]
fn a_manifest_that_cannot_be_read_stops_the_command() {
    let sound = manifest(&["weight"]);
    check(&sound.replace("fields", "feilds")).exits(2).says("depot.toml:5").says("mean `fields`?");
    check(&sound.replace("[1]", "[]")).exits(2).says("depot.toml:4: `versions` is empty");
    check(&sound.replace("Depot", " ")).exits(2).says("`owner` is empty");
    check(&manifest(&[])).exits(2).says("depot.toml:5: `fields` is empty");
    let approval = format!("{sound}[[approval]]\nfingerprint = 'oops'");
    check(&approval).exits(2).says("depot.toml:7: a fingerprint is");
    check(&manifest(&[""])).exits(2).says("a field is empty");
    check(&manifest(&[&"box/inner/*/".repeat(50)])).exits(2).says("nesting limit");
    check(&format!("format = 2\nnovel = true\n{sound}")).exits(2).says("upgrade outbox-contracts");
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let text = manifest(&["wieght"]);
    let from_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(check(&from_windows).exits(1).stdout, check(&text).stdout);
}

#[test]
fn checking_no_manifest_is_not_a_pass() {
    let folder = Folder::with(&[parcel(1)]);
    folder.run(&["consumers"]).exits(2).says("consumers");
    folder.write("consumers/Cargo.toml", "[package]");
    folder.run(&["consumers"]).exits(2).says("there is no manifest");
    assert!(Consumers::load(&folder.path("absent")).unwrap().all().is_empty());
}

#[test]
fn two_manifests_cannot_share_a_name() {
    let folder = Folder::with(&[parcel(1)]);
    folder.write("consumers/depot.toml", manifest(&["weight"]));
    folder.write("consumers/other.toml", format!("name = 'Depot'\n{}", manifest(&["weight"])));
    folder.run(&["consumers"]).exits(2).says("both declare the consumer");
}

#[test]
fn a_manifest_of_format_1_still_opens() {
    let consumer =
        Consumer::read(&repository().join("tests/catalog/manifest-format-1.toml")).unwrap();
    assert_eq!((&*consumer.name, &*consumer.owner), ("depot", "@shop/logistics"));
    let reads: Vec<_> = consumer.reads.iter().map(|read| (&*read.event, read.version)).collect();
    assert_eq!(reads, [("Parcel", 1), ("Parcel", 2), ("Pallet", 1)]);
    assert!(consumer.approves("3f9a1c27d04be865"));
    assert!(!consumer.approves("3f9a1c27d04be866") && !consumer.approves("3f9a"));
}
