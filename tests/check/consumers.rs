//! What consumer manifests add to a check.

use outbox_contracts_tests::project::Project;
use serde_json::json;

use crate::shop::*;

pub fn add_consumer(project: &Project, name: &str, fields: &[&str]) {
    let reads = format!("[[reads]]\nevent = \"OrderPlaced\"\nversions = [1]\nfields = {fields:?}");
    project.write(&format!("consumers/{name}.toml"), format!("owner = \"team-{name}\"\n{reads}\n"));
}

fn approve(project: &Project, name: &str, fingerprint: &str) {
    let file = format!("consumers/{name}.toml");
    let approval = format!("[[approval]]\nfingerprint = \"{fingerprint}\"\n");
    project.write(&file, project.read(&file) + &approval);
}

#[test]
fn a_waived_break_needs_the_approval_of_each_consumer_that_it_touches() {
    let project = branched("approval", ORDER_PLACED);
    add_consumer(&project, "billing", &["total"]);
    add_consumer(&project, "finance", &["order_id", "total"]);
    add_consumer(&project, "shipping", &["order_id"]);
    project.edit(LIB, "total: i64", "total: String");
    let first = fingerprint(&project.report(1), "type-changed");
    approve(&project, "billing", &first);
    assert_eq!(rules(&project.report(1)), ["type-changed"], "an approval is no waiver");

    project.write("outbox.toml", waiver(&first));
    project.run(&["generate"]).expect(0);
    let report = project.report(1);
    assert_eq!(rules(&report), ["type-changed", "approval-missing"]);
    assert_eq!(finding(&report, "approval-missing")["file"], "consumers/finance.toml");
    approve(&project, "finance", &first);
    project.run(&["check"]).expect(0).says("approved").never_says("shipping");

    project.edit(LIB, "total: String", "total: bool");
    project.write("outbox.toml", waiver(&fingerprint(&project.report(1), "type-changed")));
    project.run(&["generate"]).expect(0);
    assert_eq!(rules(&project.report(1)), ["type-changed", "approval-missing", "approval-missing"]);

    // Outside git, writing the file would erase the break before anyone had approved it.
    project.git(&["checkout", "schemas"]);
    std::fs::remove_dir_all(project.path(".git")).unwrap();
    project.run(&["generate"]).expect(1).says("approval-missing");
}

#[test]
fn a_removed_field_names_its_reader_and_fails_nobody_once_merged() {
    let project = branched("removal", ORDER_PLACED);
    add_consumer(&project, "billing", &["note"]);
    add_consumer(&project, "shipping", &["order_id"]);
    project.edit(LIB, "pub note: Option<String>,", "");
    let report = project.report(1);
    let billing = json!({"consumer": "billing", "owner": "team-billing", "fields": ["note"], "approved": false});
    assert_eq!(finding(&report, "property-removed")["affects"], json!([billing]));

    let removal = fingerprint(&report, "property-removed");
    project.write("outbox.toml", waiver(&removal));
    approve(&project, "billing", &removal);
    project.run(&["generate"]).expect(0);
    project.run(&["check"]).expect(0);
    project.commit();
    project.git(&["branch", "--force", "main"]);
    project.run(&["check"]).expect(0).says("warning[consumer-unknown-field]");
    project.write("outbox.toml", "");
    project.run(&["check"]).expect(1).says("error[consumer-unknown-field]");

    add_consumer(&project, "billing", &["totl"]);
    project
        .run(&["check"])
        .expect(1)
        .says("consumers/billing.toml:5")
        .says("did you mean `total`?");
}

#[test]
fn a_version_that_is_still_read_cannot_be_retired() {
    let project =
        branched("still-read", &ORDER_PLACED.replace("version = 1", "version = 1, deprecated"));
    add_consumer(&project, "billing", &["total"]);
    project.set_source("");
    let report = project.report(1);
    assert_eq!(rules(&report), ["retired-still-read"]);
    assert_eq!(finding(&report, "retired-still-read")["affects"][0]["consumer"], "billing");
    project.run(&["generate"]).expect(1).says("while billing reads it");

    project.write("consumers/billing.toml", "owner = \"team-billing\"\n");
    project.run(&["generate"]).expect(0);
    assert_eq!(rules(&project.report(0)), ["event-retired"]);
}

#[test]
fn a_misspelt_consumers_folder_is_not_taken_for_an_empty_one() {
    let project = Project::new("check-misspelt-folder", ORDER_PLACED);
    project.write("outbox.toml", "[contracts]\nconsumers = \"consumer\"\n");
    project.run(&["check"]).expect(2).says("consumer does not exist");
}

#[test]
fn a_new_version_names_the_consumers_that_would_park_it() {
    let project = branched("would-park", ORDER_PLACED);
    add_consumer(&project, "billing", &["total"]);
    add_consumer(&project, "shipping", &["order_id"]);
    project.edit("consumers/shipping.toml", "[1]", "[1, 2]");
    project.write("consumers/audit.toml", "owner = \"team-audit\"\n");
    let second = ORDER_PLACED
        .replace("struct OrderPlaced", "struct OrderPlacedV2")
        .replace("version = 1", "version = 2, name = \"OrderPlaced\"");
    project.set_source(&format!("{ORDER_PLACED}{second}"));
    project.run(&["generate"]).expect(0);

    let report = project.report(0);
    assert_eq!(rules(&report), ["event-added", "consumer-would-park"]);
    let billing =
        json!({"consumer": "billing", "owner": "team-billing", "fields": [], "approved": false});
    assert_eq!(finding(&report, "consumer-would-park")["affects"], json!([billing]));
}
