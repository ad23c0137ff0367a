//! What `generate` writes and leaves alone, and what makes a file stale.

use std::fs;

use outbox_contracts_tests::project::{Project, Run};
use serde_json::json;

use crate::shop::*;

#[test]
fn files_are_deterministic_and_in_reading_order() {
    let project = generated("layout", ORDER_PLACED);
    let text = project.read(FILE);
    let keys = ["$schema", "title", "description", "x-outbox", "properties", "required"];
    let places = keys.map(|key| text.find(&format!("\n  \"{key}\"")).expect(key));
    assert!(places.is_sorted() && text.ends_with("}\n"), "{text}");
    let meta = json!({
        "format": 1, "aggregate": "order", "topic": "outbox.event.order",
        "key": "order_id", "kind": "delta", "semver": "1.0.0",
    });
    assert_eq!(project.json(FILE)["x-outbox"], meta);

    project.run(&["generate"]).expect(0).says("0 files changed");
    fs::remove_dir_all(project.path("schemas")).unwrap();
    project.run(&["check"]).expect(1).says("its file is missing");
    assert!(!project.path("schemas").exists());
    project.run(&["generate"]).expect(0).says("1 file changed");
    assert_eq!(project.read(FILE), text);
}

#[test]
fn no_way_of_saving_or_spelling_a_file_makes_it_stale() {
    let project = branched("spelling", ORDER_PLACED);
    let (text, document) = (project.read(FILE), project.json(FILE));
    project.git(&["config", "core.autocrlf", "true"]);
    for file in [FILE, LIB] {
        fs::remove_file(project.path(file)).unwrap();
        project.git(&["checkout", file]);
        assert!(project.read(file).contains("\r\n"));
    }
    project.run(&["check"]).expect(0);
    project.run(&["generate"]).expect(0).says("0 files changed");
    project.git(&["config", "core.autocrlf", "false"]);

    let mut respelt = document.clone();
    respelt["$defs"] = json!({"Total": respelt["properties"]["total"]});
    respelt["properties"]["total"] = json!({"$ref": "#/$defs/Total"});
    respelt["properties"]["note"] = json!({"anyOf": [{"type": "null"}, {"type": "string"}]});
    respelt["title"] = json!("Another title");
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for spelling in [windows, document.to_string(), respelt.to_string()] {
        project.write(FILE, spelling);
        project.commit();
        assert_eq!(rules(&project.report(0)), [""; 0]);
        project.run(&["check", "--against", "HEAD"]).expect(0).says("1 same");
    }
    project.run(&["generate"]).expect(0);
    assert_eq!(project.read(FILE), text);
}

#[test]
fn only_our_own_files_are_touched() {
    let project = Project::new("check-foreign", ORDER_PLACED);
    let foreign = ["README.md", "order/Legacy.v1.json", "order/notes.json", "order/old/A.v1.json"];
    for file in foreign {
        project.write(&format!("schemas/{file}"), "{}");
    }
    project.write(FILE, "{}");
    project.run(&["generate"]).expect(2).says("not ours to replace");
    fs::remove_file(project.path(FILE)).unwrap();
    project.run(&["generate"]).expect(0);
    project.run(&["check"]).expect(0);
    assert_eq!(project.files("schemas").len(), foreign.len() + 1);
    assert!(foreign.iter().all(|file| project.read(&format!("schemas/{file}")) == "{}"));
}

#[test]
fn a_damaged_file_is_rewritten_and_a_newer_one_is_refused() {
    let project = branched("damaged", ORDER_PLACED);
    let text = project.read(FILE);
    let escaping = text.replace(r#""aggregate": "order""#, r#""aggregate": "../..""#);
    let damages =
        [(format!("<<<<<<< HEAD\n{text}"), "not valid JSON"), (escaping, "not a valid aggregate")];
    for (damaged, complaint) in damages {
        project.write(FILE, damaged);
        project.run(&["check"]).expect(1).says("stale-file").says(complaint);
    }
    project.commit();
    project.run(&["check", "--against", "HEAD"]).expect(2).says("order/OrderPlaced.v1.json");
    project.run(&["generate"]).expect(0);
    assert_eq!(project.read(FILE), text);

    project.edit(FILE, r#""format": 1"#, r#""format": 3"#);
    project.run(&["generate"]).expect(2).says("upgrade outbox-contracts");
}

#[test]
fn the_id_follows_the_base_url() {
    let project = branched("base-url", ORDER_PLACED);
    project.write("outbox.toml", "[contracts]\nbase-url = \"https://events.example.com/s/\"\n");
    project.run(&["check"]).expect(1).says("$id");
    project.run(&["generate"]).expect(0);
    assert_eq!(project.json(FILE)["$id"], "https://events.example.com/s/order/OrderPlaced.v1.json");
    assert_eq!(project.revision(), "1.0.0");
    project.run(&["check"]).expect(0);

    project.write("outbox.toml", "[contracts]\nbase-url = \"https://me:hunter2@example.com\"\n");
    project.run(&["generate"]).expect(2).says("outbox.toml:2").never_says("hunter2");
}

#[test]
fn a_new_name_cannot_collide_with_a_released_file_on_a_case_insensitive_disk() {
    let project = generated("case", ORDER_PLACED);
    project.edit(FILE, r#""semver""#, r#""retired": true, "semver""#);
    project.edit(LIB, "struct OrderPlaced", "struct Orderplaced");
    project.run(&["generate"]).expect(2).says("case-insensitive");
    assert_eq!(project.files("schemas").len(), 1);
}

#[test]
fn selecting_packages_leaves_the_other_contracts_alone() {
    let project = Project::empty("check-selection");
    project.write("Cargo.toml", Project::workspace(&["orders", "payments"]));
    let prelude = outbox_contracts_tests::project::PRELUDE;
    for (package, source) in [("orders", ORDER_PLACED), ("payments", ORDER_PAID)] {
        project
            .write(&format!("{package}/Cargo.toml"), Project::package(&format!("check-{package}")));
        project.write(&format!("{package}/src/lib.rs"), format!("{prelude}{source}"));
    }
    project.run(&["generate"]).expect(0);
    project.run(&["generate", "-p", "check-orders"]).expect(0).says("0 files changed");
    project.run(&["check", "-p", "check-orders"]).expect(0).says("1 same, 1 unchecked");

    project.write("orders/src/lib.rs", "");
    project
        .run(&["check", "-p", "check-orders"])
        .expect(1)
        .says("event-removed")
        .says("1 unchecked");
}

#[test]
fn a_manifest_path_out_of_this_project_leaves_its_settings_behind() {
    let project = Project::new("check-beside", ORDER_PLACED);
    project.write("other/outbox.toml", "[contracts]\nschemas = 'theirs'");
    let mut command = project.command();
    command.current_dir(project.path("other"));
    Run::of(command.args(["generate", "--manifest-path", "../Cargo.toml"])).expect(0);
    assert!(project.path(FILE).exists() && !project.path("other/theirs").exists());
}
