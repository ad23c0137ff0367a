//! Accepting one exact break.

use outbox_contracts_tests::project::Project;

use crate::shop::*;

#[test]
fn a_waiver_covers_one_exact_change() {
    let project = branched("waiver", ORDER_PLACED);
    project.edit(LIB, "total: i64", "total: String");
    let waived = fingerprint(&project.report(1), "type-changed");
    project.write("outbox.toml", waiver(&waived));
    project.run(&["generate"]).expect(0);
    project.run(&["check"]).expect(0).says("warning[type-changed]").says("Nobody reads it yet.");
    assert_eq!(project.revision(), "1.1.0");

    // Docs and other fields are not part of that change.
    project.edit(LIB, "pub total", "pub coupon: Option<String>,\n/// In euros.\npub total");
    project.edit(LIB, "customer_id: String", "customer_id: u64");
    let report = project.report(1);
    let levels = findings(&report).into_iter().filter(|it| it["rule"] == "type-changed");
    let levels: Vec<_> = levels.map(|it| format!("{} {}", it["path"], it["level"])).collect();
    assert_eq!(levels, [r#""/customer_id" "error""#, r#""/total" "warning""#]);

    // A UUID is a string too, but it is not the string that was agreed on.
    project.set_source(&ORDER_PLACED.replace("i64", "uuid::Uuid"));
    let report = project.report(1);
    assert_eq!(rules(&report), ["type-changed", "waiver-unused"]);
    assert_eq!(finding(&report, "waiver-unused")["line"], 2);
}

#[test]
fn a_fingerprint_follows_the_shape_and_not_the_rust_types() {
    let source = |total: &str, rest: &str| {
        let derive = "#[derive(Serialize, Deserialize, JsonSchema)]";
        let line = format!("{derive} pub struct Line {{ price: {total} }}");
        format!("{}{line}{derive} {rest}", ORDER_PLACED.replace("i64", "Vec<Line>"))
    };
    let project = generated("fingerprint", &source("i64", "pub struct Unused;"));
    let changes = [
        source("Money", "pub struct Money { cents: i64, euro: bool }"),
        source("Amount", "pub struct Amount { euro: bool, /** With tax. */ cents: i64 }"),
        source("Money", "pub struct Money { cents: u32, euro: bool }"),
    ];
    let [first, respelt, other] = changes.map(|source| {
        project.set_source(&source);
        fingerprint(&project.report(1), "type-changed")
    });
    assert_eq!(first, respelt);
    assert_ne!(first, other);
}

#[test]
fn a_waiver_holds_until_it_expires_and_only_warns_once_merged() {
    let project = branched("expiry", ORDER_PLACED);
    project.commit_a_break();
    let waiver = waiver(&fingerprint(&project.report(1), "type-changed"));
    project.write("outbox.toml", format!("{waiver}expires = 2001-02-03\n"));
    assert_eq!(rules(&project.report(1)), ["type-changed", "waiver-expired"]);
    project.write(
        "outbox.toml",
        format!("\u{feff}{waiver}expires = \"2999-02-03\"\n").replace('\n', "\r\n"),
    );
    assert_eq!(finding(&project.report(0), "type-changed")["waiver"]["expires"], "2999-02-03");

    project.commit();
    project.merge();
    assert_eq!(rules(&project.report(0)), ["type-changed"]);
    project.git(&["switch", "--create", "later"]);
    project.edit("outbox.toml", "2999", "2001");
    assert_eq!(rules(&project.report(0)), ["waiver-unused"]);
}

#[test]
fn a_faulty_waiver_is_refused_with_its_line() {
    let project = Project::new("check-faulty-waiver", ORDER_PLACED);
    let sound = waiver("0123456789abcdef");
    let faults = [
        (waiver("*"), "outbox.toml:2: a fingerprint is 16 hexadecimal digits"),
        (sound.replace("Nobody reads it yet.", " "), "outbox.toml:3: `reason` is empty"),
        (format!("{sound}expires = \"soon\""), "outbox.toml:4: `expires` must be a day"),
        (format!("{sound}expire = 2030-01-01"), "did you mean `expires`?"),
        (sound.repeat(2), "outbox.toml:5: 0123456789abcdef is waived twice"),
    ];
    for (settings, complaint) in faults {
        project.write("outbox.toml", settings);
        project.run(&["check"]).expect(2).says(complaint);
    }
}

#[test]
fn waiving_every_listed_place_does_not_cover_the_places_past_the_limit() {
    let source = |retyped: usize| {
        let field = |at| format!("pub f{at:03}: {},", if at < retyped { "bool" } else { "String" });
        ORDER_PLACED.replace("pub total: i64,", &(0..102).map(field).collect::<String>())
    };
    let project = generated("many-places", &source(0));
    project.set_source(&source(101));
    let report = project.report(1);
    let waivers = findings(&report).into_iter().filter_map(|it| it["fingerprint"].as_str());
    project.write("outbox.toml", waivers.map(waiver).collect::<String>());
    project.run(&["check"]).expect(1).says("stale-file").never_says("error[undecided]");

    project.set_source(&source(102));
    project.run(&["generate"]).expect(1).says("error[undecided]").says("first 100 places");
}
