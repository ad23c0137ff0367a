//! Makes a pair that breaks a law small enough to read.

use outbox_schema::{escape, tree};
use serde_json::Value;

/// Removes keywords, from both schemas or from one, for as long as the pair still `fails`.
pub fn shrink(mut pair: [Value; 2], fails: impl Fn(&[Value; 2]) -> bool) -> [Value; 2] {
    while let Some(smaller) = smaller_pairs(&pair).into_iter().find(&fails) {
        pair = smaller;
    }
    pair
}

fn smaller_pairs(pair: &[Value; 2]) -> Vec<[Value; 2]> {
    let mut smaller = Vec::new();
    for (pointer, node) in pair.iter().flat_map(tree::all) {
        let keywords = node.as_object().into_iter().flat_map(|keywords| keywords.keys());
        let mut targets: Vec<_> = keywords.map(|it| format!("{pointer}/{}", escape(it))).collect();
        targets.push(pointer);
        for target in targets {
            let [old, new] = pair.clone().map(|schema| without(schema, &target));
            smaller.push([old.clone(), new.clone()]);
            smaller.push([old, pair[1].clone()]);
            smaller.push([pair[0].clone(), new]);
        }
    }
    smaller.retain(|candidate| candidate != pair);
    smaller
}

fn without(mut schema: Value, pointer: &str) -> Value {
    let Some((parent, last)) = pointer.rsplit_once('/') else { return schema };
    match (schema.pointer_mut(parent), last.parse::<usize>()) {
        (Some(Value::Object(members)), _) => drop(members.remove(last)),
        (Some(Value::Array(items)), Ok(at)) if at < items.len() && items.len() > 1 => {
            items.remove(at);
        }
        _ => {}
    }
    schema
}
