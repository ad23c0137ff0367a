//! Law: a stated limit is enforced. serde enforces none of `range`, `length`, `regex` or
//! `uniqueItems`, so this one only warns.

use anyhow::Result;
use outbox_compare::Schema;
use outbox_diagnostics::{Diagnostic, Rule};
use outbox_schema::{Path, tree};
use serde_json::{Number, Value, json};

use crate::explore::scalars::{self, MAX_LENGTH};
use crate::explore::{Explorer, ProbeSite};
use crate::fault::fault;

/// Warns if a value just outside a limit is read and written back.
pub fn enforced(explorer: &mut Explorer, site: &ProbeSite) -> Result<Option<Diagnostic>> {
    if !explorer.is_decisive(site) {
        return Ok(None);
    }
    for (keyword, limit) in site.node.as_object().into_iter().flatten() {
        let Some(value) = beyond(explorer, site, keyword, limit) else { continue };
        let written = explorer.ask_aside(site, value.clone())?.written();
        let is_kept = |written: &Value| {
            *written == value || written.is_f64() && written.as_f64() == value.as_f64()
        };
        if written.as_ref().and_then(|payload| site.path().get(payload)).is_some_and(is_kept) {
            let predicate = format!("has a limit ({keyword}: {limit}) that nothing enforces");
            return Ok(Some(unenforced(site.path(), &predicate)));
        }
    }
    Ok(None)
}

fn beyond(explorer: &Explorer, site: &ProbeSite, keyword: &str, limit: &Value) -> Option<Value> {
    let past = |step: i8| match tree::integer(limit) {
        Some(limit) => Number::from_i128(limit + i128::from(step)).map(Value::from),
        None => Some(json!(limit.as_f64()? + f64::from(step))).filter(|past| past != limit),
    };
    let length = |step| past(step)?.as_u64().filter(|length| *length <= MAX_LENGTH);
    let list = |length: u64| {
        let filled = explorer.sampler.filled(&site.pointer, site.path())?;
        let item = filled.get(0).filter(|_| site.node.get("prefixItems").is_none())?;
        Some(Value::from(vec![item.clone(); length as usize]))
    };
    match keyword {
        "minimum" => past(-1),
        "maximum" => past(1),
        "minLength" => length(-1).map(scalars::text),
        "maxLength" => length(1).map(scalars::text),
        "minItems" => list(length(-1)?),
        "maxItems" => list(length(1)?),
        "uniqueItems" if *limit == true => list(2),
        "pattern" => {
            let pattern = Schema::new(json!({"pattern": limit})).ok()?;
            let misses = |text: &Value| pattern.violations(text).is_ok_and(|all| !all.is_empty());
            ["", "? ?"].map(Value::from).into_iter().find(misses)
        }
        _ => None,
    }
}

pub fn unenforced(path: &Path, predicate: &str) -> Diagnostic {
    fault(
        Rule::UnenforcedLimit,
        path,
        format!("{predicate}, so a producer can write what the schema rejects"),
        "use a type that checks the value, such as a newtype with `#[serde(try_from = \"...\")]`",
    )
}
