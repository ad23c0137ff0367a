//! Each output format, read as its consumer reads it.

use std::collections::BTreeSet;

use outbox_contracts_tests::project::{Project, Run};
use serde_json::{Value, json};

use crate::consumers::add_consumer;
use crate::shop::*;

#[test]
fn every_format_gives_the_rule_the_place_and_the_consumers() {
    let project = branched("formats", &format!("{ORDER_PLACED}{ORDER_PAID}"));
    let old = project.json(FILE);
    add_consumer(&project, "billing", &["total"]);
    add_consumer(&project, "shipping", &["order_id"]);
    project.edit(LIB, "total: i64", "total: String");
    project.run(&["generate", "--force"]).expect(0);
    let print = |format| {
        let run = project.run(&["check", "--format", format]).expect(1);
        assert!(run.stdout.contains("billing") && !run.stdout.contains("shipping"), "{run}");
        run
    };

    print("human")
        .says("error[type-changed]: OrderPlaced v1: /total was an integer, now a string")
        .says("--> src/lib.rs:8")
        .says("8 |     pub total: String,")
        .says(r#"reject: {"type":"OrderPlaced","version":1,"#)
        .says("`version = 2`")
        .never_says("\x1b");
    project.check_with(&[("CLICOLOR_FORCE", "1")]).says("\x1b[");
    project.check_with(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]).never_says("\x1b");

    let report = print("json").json();
    let contracts = report["contracts"].as_array().unwrap().iter();
    let verdicts: Value =
        contracts.map(|it| json!([it["name"], it["version"], it["verdict"]])).collect();
    assert_eq!(verdicts, json!([["OrderPaid", 1, "same"], ["OrderPlaced", 1, "breaking"]]));
    let example = &finding(&report, "type-changed")["example"];
    let accepts =
        [old, project.json(FILE)].map(|it| jsonschema::is_valid(&it, &example["payload"]));
    assert_eq!(accepts, [example["valid_under"] == "old", example["valid_under"] == "new"]);

    print("github")
        .says("::error file=src/lib.rs,line=8,title=type-changed::OrderPlaced v1: /total");

    let issue = &print("gitlab").json()[0];
    assert_eq!(issue["location"], json!({"path": "src/lib.rs", "lines": {"begin": 8}}));
    assert_eq!([&issue["check_name"], &issue["severity"]], ["type-changed", "critical"]);
    assert!(issue["description"].as_str().unwrap().contains("billing"));

    let xml = print("junit").stdout;
    let xml = roxmltree::Document::parse(&xml).unwrap();
    let named = |name| xml.descendants().filter(move |node| node.has_tag_name(name));
    let suite = named("testsuite").next().unwrap();
    assert_eq!(["tests", "failures"].map(|key| suite.attribute(key)), [Some("2"), Some("1")]);
    let failed: Vec<_> =
        named("failure").map(|it| it.parent().unwrap().attribute("name")).collect();
    assert_eq!(failed, [Some("OrderPlaced v1")]);

    print("markdown")
        .says("| OrderPlaced v1 | breaking | 1.1.0 | billing |")
        .says("`src/lib.rs:8`");
}

/// Compares two schemas in which each of `names` changes its type.
fn retyped(names: &[String], format: &str) -> Run {
    let project = Project::empty("check-retyped");
    for (file, kind) in [("old.json", "integer"), ("a,b:new.json", "string")] {
        let properties: Value = names.iter().map(|name| (name, json!({"type": kind}))).collect();
        project.write(file, json!({"type": "object", "properties": properties}).to_string());
    }
    project.run(&["diff", "old.json", "a,b:new.json", "--format", format]).expect(1)
}

#[test]
fn names_stay_text_in_every_format() {
    let names = ["<b>&\"]]>|`*50%\n::notice::x\r\u{1b}[0m\u{7f}\u{ffff}".to_owned()];
    let report = retyped(&names, "json").json();
    assert_eq!(finding(&report, "type-changed")["path"], format!("/{}", names[0]));

    let commands = retyped(&names, "github").says("file=a%2Cb%3Anew.json,").says("50%25").stdout;
    assert_eq!(
        commands.split(['\r', '\n']).filter(|line| line.trim_start().starts_with("::")).count(),
        1
    );

    let xml = retyped(&names, "junit").stdout;
    let xml = roxmltree::Document::parse(&xml).unwrap();
    let failure = xml.descendants().find(|node| node.has_tag_name("failure")).unwrap();
    assert!(failure.attribute("message").unwrap().contains("<b>&\"]]>"));

    retyped(&names, "markdown").says(r#"&lt;b&gt;&amp;"\]\]&gt;\|\`\*50%"#).says("reject: `` {");
    retyped(&["@type".to_owned()], "markdown").says("/@&#8203;type was");
    retyped(&names, "human").says(r"\u001b[0m").never_says("\n::notice");
}

#[test]
fn a_long_report_fits_a_comment_and_keeps_its_findings_apart() {
    let names: Vec<_> = (0..80).map(|number| format!("{number:0>400}")).collect();
    let comment = retyped(&names, "markdown").says("more findings did not fit").stdout;
    assert!(comment.len() < 65_536);

    let issues = retyped(&names, "gitlab").json();
    let fingerprints = issues.as_array().unwrap().iter().map(|issue| issue["fingerprint"].as_str());
    assert_eq!(fingerprints.flatten().collect::<BTreeSet<_>>().len(), names.len());
}

#[test]
fn a_long_example_does_not_crowd_out_the_way_out() {
    let project = Project::empty("check-long-example");
    for (file, kind) in [("old.json", "integer"), ("new.json", "string")] {
        let properties = json!({"total": {"type": kind}, "terms": {"const": "x".repeat(9000)}});
        let schema =
            json!({"type": "object", "properties": properties, "required": ["total", "terms"]});
        project.write(file, schema.to_string());
    }
    let print = |format| project.run(&["diff", "old.json", "new.json", "--format", format]);
    assert!(print("json").stdout.len() > 9000);
    for format in ["github", "markdown"] {
        assert!(print(format).expect(1).says("`--format json` has it").stdout.len() < 4096);
    }
}

#[test]
fn a_row_of_the_comment_names_only_the_first_consumers() {
    let project = branched("many-consumers", ORDER_PLACED);
    for number in 10..22 {
        add_consumer(&project, &format!("reader{number}"), &["total"]);
    }
    project.edit(LIB, "total: i64", "total: String");
    let comment = project.run(&["check", "--format", "markdown"]).expect(1);
    comment.says("reader19, and 2 more |").says("reader21 (reads total");
}
