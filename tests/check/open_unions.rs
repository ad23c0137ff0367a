//! `OpenUnion`, in each of serde's taggings.

use serde_json::{Value, json};

use crate::shop::*;

const VARIANTS: &str = "Card { last4: String }, Cash,";

fn source(variants: &str) -> String {
    let taggings = [
        ("External", ""),
        ("Internal", "#[serde(tag = \"kind\")]"),
        ("Adjacent", "#[serde(tag = \"kind\", content = \"value\")]"),
    ];
    let event = |(name, tagging)| {
        format!(
            "#[derive(Serialize, Deserialize, JsonSchema)] {tagging} pub enum {name}Method {{ {variants} }}
             #[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
             #[outbox(aggregate = \"order\", version = 1)]
             pub struct {name} {{ #[outbox(key)] id: u8, method: outbox_contracts::OpenUnion<{name}Method> }}\n"
        )
    };
    taggings.map(event).concat()
}

#[test]
fn a_new_variant_is_additive_and_every_other_change_is_judged_as_before() {
    let project = branched("open-union", &source(VARIANTS));
    project.run(&["check"]).expect(0).never_says("warning[");
    for (variants, verdict, rule) in [
        ("Card { last4: String }, Cash, Wallet { id: u8 },", "additive", "open-enum-value-added"),
        ("Card { last4: String }, Cash, Cheque,", "additive", "open-enum-value-added"),
        ("Card { last4: String, brand: Option<String> }, Cash,", "additive", "property-added"),
        ("Card { last4: u16 }, Cash,", "breaking", "type-changed"),
        ("Card { last4: String },", "breaking", "open-enum-value-removed"),
        ("Cash,", "breaking", "open-enum-value-removed"),
    ] {
        project.set_source(&source(variants));
        project.run(&["generate", "--force"]).expect(0);
        let report = project.report((verdict == "breaking").into());
        assert_eq!(rules(&report), [rule; 3], "{variants}: {report:#}");
        let contracts = report["contracts"].as_array().unwrap();
        assert!(contracts.iter().all(|it| it["verdict"] == verdict), "{variants}: {report:#}");
    }

    project.set_source(&source(VARIANTS).replace("outbox_contracts::OpenUnion", "Box"));
    let report = project.report(1);
    assert!(report["contracts"].as_array().unwrap().iter().all(|it| it["verdict"] == "breaking"));
}

#[test]
fn a_known_variant_that_gains_or_loses_its_data_breaks_in_every_mode() {
    let project = generated("open-union-data", &source(VARIANTS));
    let file = "schemas/order/External.v1.json";
    project.write("bare.json", project.json(file).to_string());
    project.set_source(&source("Card { last4: String }, Cash { till: u8 },"));
    project.run(&["generate", "--force"]).expect(0);
    for mode in ["--mode=forward", "--mode=backward"] {
        project.run(&["diff", "bare.json", file, mode]).expect(1).says("with data");
        project.run(&["diff", file, "bare.json", mode]).expect(1).says("with data");
    }
}

#[test]
fn the_contract_accepts_an_unknown_variant_and_no_malformed_known_one() {
    let project = generated("open-union-schema", &source(VARIANTS));
    type Spelling = fn(&str) -> Value;
    let spellings: [(&str, Spelling); 3] = [
        ("External", |name| json!({name: {"id": 1}})),
        ("Internal", |name| json!({"kind": name, "id": 1})),
        ("Adjacent", |name| json!({"kind": name, "value": {"id": 1}})),
    ];
    for (event, method) in spellings {
        let schema = project.json(&format!("schemas/order/{event}.v1.json"));
        let payload = |name| json!({"type": event, "version": 1, "id": 1, "method": method(name)});
        assert!(jsonschema::is_valid(&schema, &payload("Wallet")), "{event}");
        assert!(!jsonschema::is_valid(&schema, &payload("Card")), "{event}");
    }
}

#[test]
fn a_wrapper_that_does_not_open_its_enum_is_warned_of() {
    let project = generated("not-open", &source(VARIANTS).replace("OpenUnion", "OpenEnum"));
    assert_eq!(rules(&project.report(0)), ["not-open"; 3]);
}
