//! Law: the schema is the same in every run. schemars runs default functions, so a clock or a
//! random value breaks it.

use chrono::{Datelike, Utc};
use outbox_diagnostics::{Diagnostic, Rule};
use outbox_schema::{Path, tree};
use serde_json::Value;

use crate::draft::Draft;
use crate::explore::{self, Sampler};
use crate::fault::fault;
use crate::hints::SourceHints;

const VALUES: [&str; 2] = ["default", "examples"];

/// Removes the defaults and examples that change, so that the file's bytes do not.
pub fn stable(
    draft: &mut Draft,
    second_run: Option<&Value>,
    hints: &dyn SourceHints,
) -> Vec<Diagnostic> {
    let second_run = second_run.unwrap_or(&draft.schema);
    let mut unstable = Vec::new();
    for (pointer, node) in tree::all(&draft.schema) {
        for keyword in VALUES.into_iter().filter(|keyword| node.get(keyword).is_some()) {
            let has_changed =
                second_run.pointer(&pointer).is_some_and(|other| other[keyword] != node[keyword]);
            // A date, or a time in seconds, is the same in two runs that start together.
            let is_clock = || hints.default_reads_clock(&path_of(draft, &pointer));
            if has_changed || keyword == "default" && is_about_now(&node[keyword]) && is_clock() {
                unstable.push((path_of(draft, &pointer), pointer.clone(), keyword));
            }
        }
    }

    let mut faults = Vec::new();
    if *second_run != draft.schema && without_values(second_run) != without_values(&draft.schema) {
        let help =
            "make the hand-written JsonSchema impl or transform give the same schema each time";
        faults.push(fault(
            Rule::UnstableSchema,
            &Path::default(),
            "has a schema that changes between runs",
            help,
        ));
    }
    for (path, pointer, keyword) in unstable {
        if let Some(Value::Object(node)) = draft.schema.pointer_mut(&pointer) {
            node.remove(keyword);
        }
        let (what, help) = match keyword {
            "default" => (
                "a default",
                "use a fixed value, or keep it out of the contract with \
                 `#[schemars(extend(\"default\" = null))]`",
            ),
            _ => ("an example", "use a fixed value"),
        };
        faults.push(fault(
            Rule::UnstableSchema,
            &path,
            format!("has {what} that changes between runs"),
            help,
        ));
    }
    faults
}

fn path_of(draft: &Draft, pointer: &str) -> Path {
    let mut routes = explore::routes(&draft.schema).into_iter();
    let route = routes.find(|route| route.last().is_some_and(|last| last == pointer));
    let sample = route.and_then(|route| Sampler::new(draft).sample(&route));
    sample.map(|sample| sample.path).unwrap_or_default()
}

fn is_about_now(value: &Value) -> bool {
    const YEAR: f64 = 366.0 * 86_400.0;
    let now = Utc::now();
    match value {
        Value::String(text) => (-1..=1).any(|step| text.contains(&(now.year() + step).to_string())),
        Value::Number(number) => number.as_f64().is_some_and(|number| {
            let is_near = |scale: &f64| (number / scale - now.timestamp() as f64).abs() < YEAR;
            number == f64::from(now.year()) || [1.0, 1e3].iter().any(is_near)
        }),
        _ => false,
    }
}

fn without_values(schema: &Value) -> Value {
    let mut schema = schema.clone();
    tree::edit(&mut schema, &mut |node| {
        node.retain(|keyword, _| !VALUES.contains(&keyword.as_str()))
    });
    schema
}
