//! Verdicts a second, from schema text to verdict, on ordinary changes to the shop's contracts.

use std::hint::black_box;
use std::time::{Duration, Instant};

use outbox_compare::{Options, Schema, compare};
use outbox_contracts_tests::repository;
use serde_json::{Value, json};

use crate::measure::Results;
use crate::peers;

#[derive(Clone, Copy)]
enum Side {
    Ours { examples: bool },
    Jsoncompat,
}

pub async fn run(results: &mut Results) {
    let pairs = pairs();
    let corpus = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&corpus, serde_json::to_vec(&pairs).unwrap()).unwrap();

    let sides = [Side::Ours { examples: false }, Side::Ours { examples: true }, Side::Jsoncompat];
    let [ours, proved, theirs] = results
        .medians(sides, async |side| match side {
            Side::Ours { examples } => verdicts_a_second(&pairs, examples),
            Side::Jsoncompat => peers::figure("jsoncompat", &[corpus.path().to_str().unwrap()]),
        })
        .await;
    let count = pairs.len();
    let from = format!("{ours:.0} verdicts/s against {theirs:.0}, on {count} pairs");
    results.ratio("diff_speedup", ours / theirs, &from);
    results.ratio(
        "proof_speedup",
        proved / theirs,
        &format!("{proved:.0} verdicts/s with examples"),
    );
}

fn verdicts_a_second(pairs: &[(String, String)], examples: bool) -> f64 {
    let options = Options { examples, ..Options::default() };
    let started = Instant::now();
    let mut verdicts = 0;
    while started.elapsed() < Duration::from_secs(1) {
        for (old, new) in pairs {
            let (old, new) = (Schema::parse(old).unwrap(), Schema::parse(new).unwrap());
            black_box(compare(&old, &new, &options).unwrap());
            verdicts += 1;
        }
    }
    f64::from(verdicts) / started.elapsed().as_secs_f64()
}

/// Each contract against each edit of each of its objects. No pair is two equal texts.
fn pairs() -> Vec<(String, String)> {
    let edits: [fn(&mut Value, &str); 5] = [
        |object, field| object["properties"][field]["description"] = json!("Reworded."),
        |object, _| object["properties"]["note"] = json!({"type": ["string", "null"]}),
        |object, field| object["properties"][field] = json!({"type": "boolean"}),
        |object, field| object["required"].as_array_mut().unwrap().retain(|name| name != field),
        |object, _| {
            object["properties"]["region"] = json!({"type": "string"});
            object["required"].as_array_mut().unwrap().push(json!("region"));
        },
    ];
    let mut pairs = Vec::new();
    for file in walkdir::WalkDir::new(repository().join("schemas")).min_depth(2).sort_by_file_name()
    {
        let old: Value =
            serde_json::from_slice(&std::fs::read(file.unwrap().path()).unwrap()).unwrap();
        let definitions = old["$defs"].as_object().into_iter().flat_map(|all| all.keys());
        for place in definitions.map(|name| format!("/$defs/{name}")).chain([String::new()]) {
            let required = old.pointer(&format!("{place}/required")).and_then(Value::as_array);
            let mut fields = required.into_iter().flatten().filter_map(Value::as_str);
            let Some(field) = fields.rfind(|name| !["type", "version"].contains(name)) else {
                continue;
            };
            for edit in edits {
                let mut new = old.clone();
                edit(new.pointer_mut(&place).unwrap(), field);
                pairs.push((format!("{old:#}"), format!("{new:#}")));
            }
        }
    }
    pairs
}
