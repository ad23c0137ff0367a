//! serde enforces none of `range`, `length`, `regex` or `uniqueItems`.

use anyhow::Result;
use serde_json::{Number, Value, json};

use super::scalars::{self, MAX_LENGTH};
use super::{Probe, Spot};
use crate::problem::{Fault, Rule};
use crate::schema::tree;

impl Probe<'_> {
    /// Warns if a value just outside a limit is read and written back.
    pub(super) fn try_limits(&mut self, spot: &Spot) -> Result<()> {
        if !self.is_decisive(spot) {
            return Ok(());
        }
        for keyword in spot.node.as_object().into_iter().flat_map(serde_json::Map::keys) {
            let Some(value) = self.beyond(spot, keyword) else { continue };
            let path = &spot.sample.path;
            let written = self.ask(&spot.sample.with(value.clone()), path)?.written();
            let written = written.as_ref().and_then(|payload| payload.pointer(&path.pointer()));
            let is_same = |written: &Value| {
                *written == value || written.is_f64() && written.as_f64() == value.as_f64()
            };
            if written.is_some_and(is_same) {
                let limit = &spot.node[keyword];
                let message = format!("has a limit ({keyword}: {limit}) that nothing enforces");
                self.faults.push(unenforced(path.pattern(), message));
                break;
            }
        }
        Ok(())
    }

    fn beyond(&self, spot: &Spot, keyword: &str) -> Option<Value> {
        let limit = &spot.node[keyword];
        let past = |step: i8| match tree::integer(limit) {
            Some(limit) => Number::from_i128(limit + i128::from(step)).map(Value::from),
            None => Some(json!(limit.as_f64()? + f64::from(step))).filter(|past| past != limit),
        };
        let length = |step| past(step)?.as_u64().filter(|length| *length <= MAX_LENGTH);
        let list = |length: u64| {
            let filled = self.sampler.filled(spot.pointer, &spot.sample.path)?;
            let item = filled.get(0).filter(|_| spot.node.get("prefixItems").is_none())?;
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
                let pattern = jsonschema::validator_for(&json!({"pattern": limit})).ok()?;
                ["", "? ?"].map(Value::from).into_iter().find(|text| !pattern.is_valid(text))
            }
            _ => None,
        }
    }
}

pub fn unenforced(path: String, message: String) -> Fault {
    Fault::new(
        Rule::Unenforced,
        path,
        format!("{message}, so a producer can write what the schema rejects"),
        "use a type that checks the value, such as a newtype with `#[serde(try_from = \"...\")]`",
    )
}
