//! Revisions, modes, new versions, routing and retirement.

use crate::shop::*;

const ATTRIBUTE: &str = r#"aggregate = "order", version = 1"#;

#[test]
fn the_revision_rises_once_against_the_baseline() {
    let project = branched("revision", ORDER_PLACED);
    project.edit(LIB, "An order was placed.", "A customer ordered.");
    let report = project.report(1);
    assert_eq!(rules(&report), ["stale-file"]);
    assert_eq!(report["contracts"][0]["verdict"], "same");
    project.run(&["generate"]).expect(0);
    assert_eq!(project.revision(), "1.0.1");

    for field in ["coupon", "channel"] {
        project.edit(LIB, "pub total", &format!("pub {field}: Option<String>, pub total"));
        project.run(&["generate"]).expect(0);
        project.commit();
        assert_eq!(project.revision(), "1.1.0");
    }
    assert_eq!(project.report(0)["contracts"][0]["verdict"], "additive");

    project.edit(FILE, "1.1.0", "1.0.9");
    project.run(&["check"]).expect(1).says("revision-too-low").says("must be 1.1.0");
    project.edit(FILE, "1.0.9", "2.0.0");
    project.run(&["check"]).expect(1).says("revision-too-low");
    project.edit(FILE, "2.0.0", "1.7.0");
    project.run(&["check"]).expect(0);
    project.run(&["generate"]).expect(0).says("0 files changed");
}

#[test]
fn a_mode_checks_one_direction() {
    let project = branched("mode", &ORDER_PLACED.replace("i64", "i32"));
    project.edit(LIB, "i32", "i64");
    project.run(&["generate"]).expect(1);
    project.run(&["generate", "--mode", "backward"]).expect(0);
    assert_eq!(project.revision(), "1.1.0");
    project.run(&["check", "--mode", "backward"]).expect(0).says("backward only");
    project.run(&["check", "--mode", "forward"]).expect(1).says("old consumers reject");

    project.write("outbox.toml", "[contracts]\nmode = \"backward\"\n");
    assert_eq!(project.report(0)["mode"], "backward");
    project.run(&["check", "--mode", "full"]).expect(1);
}

#[test]
fn a_version_is_succeeded_then_deprecated_then_retired() {
    let project = branched("retire", ORDER_PLACED);
    let second = ORDER_PLACED
        .replace("version = 1", r#"name = "OrderPlaced", version = 2"#)
        .replace("struct OrderPlaced", "struct OrderPlacedV2")
        .replace("i64", "String");
    let deprecated = ORDER_PLACED.replace("version = 1", r#"version = 1, deprecated = "Use v2.""#);
    let both = format!("{deprecated}{second}");
    project.set_source(&both);
    project.run(&["generate"]).expect(0);
    assert_eq!(rules(&project.report(0)), ["event-deprecated", "event-added"]);
    assert_eq!(project.json("schemas/order/OrderPlaced.v2.json")["x-outbox"]["semver"], "2.0.0");
    project.commit();

    // Nobody has seen a deprecation that is only on this branch.
    project.set_source(&second);
    project.run(&["check"]).expect(1).says("event-removed");
    project.git(&["branch", "--force", "main"]);
    project.run(&["check"]).expect(1).says("stale-file").never_says("event-removed");
    project.run(&["generate"]).expect(0);
    assert_eq!(project.json(FILE)["x-outbox"]["retired"], true);
    assert_eq!(project.revision(), "1.2.0");
    assert_eq!(rules(&project.report(0)), ["event-retired"]);

    project.commit();
    project.git(&["branch", "--force", "main"]);
    assert_eq!(rules(&project.report(0)), [""; 0]);
    let retired = project.read(FILE);
    project.git(&["rm", FILE]);
    project.run(&["check"]).expect(1).says("its file is missing");
    project.run(&["generate"]).expect(0);
    assert_eq!(project.read(FILE), retired);

    // Old messages still have the old shape, so the name and version are never free again.
    project.set_source(&both.replace("i64", "bool"));
    project.run(&["check"]).expect(1).says("type-changed");
}

#[test]
fn aggregate_key_kind_and_sequence_are_part_of_the_contract() {
    let project = branched("routing", ORDER_PLACED);
    project.edit(LIB, "pub total", "#[outbox(sequence)] pub total");
    project.run(&["generate"]).expect(0);
    assert_eq!(rules(&project.report(0)), ["sequence-added"]);
    project.commit();
    project.git(&["branch", "--force", "main"]);

    project.edit(LIB, ATTRIBUTE, r#"aggregate = "sale", version = 1, kind = "snapshot""#);
    project.edit(LIB, "#[outbox(sequence)]", "");
    project.edit(LIB, "#[outbox(key)]", "");
    project.edit(LIB, "pub customer_id", "#[outbox(key)] pub customer_id");
    let report = project.report(1);
    let broken = ["aggregate-changed", "key-changed", "kind-changed", "sequence-changed"];
    assert_eq!(rules(&report), broken);
    assert_eq!(report["contracts"][0]["verdict"], "breaking");
    project.run(&["check", "--mode", "backward"]).expect(1);

    project.write("outbox.toml", broken.map(|rule| waiver(&fingerprint(&report, rule))).concat());
    project.run(&["generate"]).expect(0);
    assert_eq!(project.files("schemas"), ["sale/OrderPlaced.v1.json"]);
    project.run(&["check"]).expect(0);
}

#[test]
fn a_warning_about_a_macro_does_not_excuse_a_vanished_event() {
    let project = branched("doubt", ORDER_PLACED);
    project.set_source(&format!(
        "macro_rules! event {{ () => {{ {ORDER_PAID} }} }}\n#[cfg(windows)] #[cfg(unix)] event!();"
    ));
    project.run(&["check"]).expect(1).says("event-perhaps-not-exported").says("event-removed");
}
