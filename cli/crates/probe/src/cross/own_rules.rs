//! Further messages for the fields that have rules of their own, in either build.

use std::collections::BTreeSet;

use anyhow::Result;
use outbox_compare::Schema;
use outbox_schema::tree;
use serde_json::{Map, Number, Value, json};

use crate::explore::{Explorer, ProbeSite, entry_pointers, scalars, telling};
use crate::view::standalone;

const MAX_CANDIDATES: usize = 12_000;
/// The most sites at which the code's own limits are searched for.
const MAX_SEARCHES: usize = 200;
const LONG_TEXT: i128 = 5_000;
const LONG_LIST: i128 = 1_100;

/// A site, with the clues to its rules.
struct Field<'s, 'a> {
    site: &'s ProbeSite<'a>,
    clues: Vec<Value>,
    schema: Option<Schema>,
}

/// Asks the questions. Their answers join the explorer's round trips.
pub fn ask(explorer: &mut Explorer, sites: &[ProbeSite]) -> Result<()> {
    let mut seen = BTreeSet::new();
    let mut fields = Vec::new();
    for site in sites.iter().filter(|it| it.answer.is_accepted() && !it.path().is_root()) {
        // A reference and its target give the same sample.
        if seen.insert((site.path(), site.sample.payload.to_string()))
            && let Some(clues) = explorer.clues(site.path())
        {
            fields.push(Field { site, clues, schema: standalone(explorer.schema, site.node) });
        }
    }
    let mut candidates = Vec::new();
    for field in &fields {
        let mut values = field.values(explorer)?;
        values.retain(|value| field.allows(value));
        candidates.push((field.site, values));
    }
    explorer.ask_in_turns(candidates, MAX_CANDIDATES)?;
    fields.iter().take(MAX_SEARCHES).try_for_each(|field| field.find_limits(explorer))
}

impl Field<'_, '_> {
    /// A value beyond a stated limit breaks the contract by itself, whoever reads it.
    fn allows(&self, value: &Value) -> bool {
        let violations = self.schema.as_ref().and_then(|it| it.violations(value).ok());
        violations.is_none_or(|all| all.is_empty())
    }

    fn values(&self, explorer: &mut Explorer) -> Result<Vec<Value>> {
        let typical = self.site.sample.value();
        let mut values = neighbours(explorer.schema, self.site.node, typical);
        values.extend(scalars::edge_cases(typical));
        values.splice(0..0, telling::values(typical, &self.clues));
        match typical {
            Value::String(text) if text.len() <= 100 => {
                let given = explorer.examples_around(&self.site.sample, self.site.path());
                let given = given.iter().filter_map(Value::as_str).filter(|it| it != text).take(2);
                values.extend(given.chain([text.as_str()]).flat_map(telling::edits));
            }
            Value::Array(_) => values.extend(self.lists(explorer)?),
            Value::Object(_) => values.extend(self.maps(explorer)),
            _ => {}
        }
        Ok(values)
    }

    /// Three items in orders that no sort gives, and with one repeated at a distance.
    fn lists(&self, explorer: &mut Explorer) -> Result<Vec<Value>> {
        let Some((first, node)) = self.item(explorer) else { return Ok(Vec::new()) };
        let mut items = vec![first.clone()];
        for other in neighbours(explorer.schema, node, &first) {
            if items.len() < 3
                && !items.contains(&other)
                && self.is_kept(explorer, json!([other]))?
            {
                items.push(other);
            }
        }
        let orders = [&[][..], &[0, 1], &[1, 0], &[1, 0, 2], &[0, 2, 1], &[0, 1, 0], &[0, 0]];
        let list =
            |order: &[usize]| order.iter().filter_map(|at| items.get(*at).cloned()).collect();
        let mut lists: Vec<Value> = orders.map(list).into();
        for length in
            telling::near_integers(&self.clues).filter(|it| (1..=10_001).contains(it)).take(9)
        {
            lists.push(vec![first.clone(); length as usize].into());
        }
        Ok(lists)
    }

    /// One entry under each telling key, and several entries at once.
    fn maps(&self, explorer: &Explorer) -> Vec<Value> {
        let site = self.site;
        let mut parts = site.sample.parts.iter().filter(|part| part.path == *site.path());
        let entry = parts.find_map(|it| {
            entry_pointers(explorer.schema.pointer(&it.pointer)?, &it.pointer).pop()
        });
        let Some(value) = entry.and_then(|it| explorer.sampler.value(&it, site.path())) else {
            return Vec::new();
        };
        let own = site.sample.value().as_object().filter(|fields| !fields.is_empty());
        let with = |keys: &mut dyn Iterator<Item = String>| {
            let mut map: Map<_, _> = keys.map(|key| (key, value.clone())).collect();
            map.extend(own.cloned().unwrap_or_default());
            Value::from(map)
        };
        let keys = telling::values(&"".into(), &self.clues);
        let keys = keys.iter().filter_map(Value::as_str).filter(|key| key.len() <= 300);
        // A flattened map's key must not be the name of a field, which the code may mention.
        let keys = keys.filter(|key| own.is_none() || !self.clues.iter().any(|it| it == key));
        let mut maps: Vec<_> = keys.map(|key| with(&mut [key.to_owned()].into_iter())).collect();
        maps.extend([2, 300].map(|count| with(&mut (0..count).map(|it: u16| it.to_string()))));
        maps
    }

    /// A valid item of the list, and its subschema.
    fn item<'e>(&self, explorer: &Explorer<'e>) -> Option<(Value, &'e Value)> {
        let path = self.site.path();
        let parts = self.site.sample.parts.iter().filter(|part| part.path == *path);
        parts.rev().find_map(|part| {
            let list = explorer.schema.pointer(&part.pointer)?;
            let node = list.get("items").filter(|_| list.get("prefixItems").is_none())?;
            Some((explorer.sampler.filled(&part.pointer, path)?.get(0)?.clone(), node))
        })
    }

    /// Finds the greatest and least integer, and the longest string or list, that the code keeps.
    fn find_limits(&self, explorer: &mut Explorer) -> Result<()> {
        match self.site.sample.value() {
            typical @ Value::Number(_) => {
                let Some(start) = tree::integer(typical) else { return Ok(()) };
                for end in [u64::MAX.into(), i64::MIN.into()] {
                    self.bisect(explorer, start, end, |it| Number::from_i128(it).into())?;
                }
            }
            Value::String(text) => {
                // The second tells a limit in bytes from one in characters.
                for letter in text.chars().last().into_iter().chain(['é']) {
                    let longer =
                        |more| format!("{text}{}", letter.to_string().repeat(more as usize));
                    self.bisect(explorer, 0, LONG_TEXT, |more| longer(more).into())?;
                }
            }
            Value::Array(_) => {
                let Some((item, _)) = self.item(explorer) else { return Ok(()) };
                let longest = LONG_LIST.min(50_000 / item.to_string().len() as i128);
                self.bisect(explorer, 1, longest.max(1), |it| {
                    vec![item.clone(); it as usize].into()
                })?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Asks about the last value from `kept` to `end` that is kept.
    fn bisect(
        &self,
        explorer: &mut Explorer,
        mut kept: i128,
        end: i128,
        value: impl Fn(i128) -> Value,
    ) -> Result<()> {
        let mut lost = end;
        if self.is_kept(explorer, value(end))? {
            kept = end;
        }
        while kept.abs_diff(lost) > 1 {
            let middle = kept.midpoint(lost);
            *if self.is_kept(explorer, value(middle))? { &mut kept } else { &mut lost } = middle;
        }
        if self.allows(&value(kept)) {
            explorer.ask_once(&self.site.sample.with(value(kept)), self.site.path())?;
        }
        Ok(())
    }

    fn is_kept(&self, explorer: &mut Explorer, value: Value) -> Result<bool> {
        if !self.allows(&value) {
            return Ok(false);
        }
        let written = explorer.ask_aside(self.site, value.clone())?.written();
        let written = written.as_ref().and_then(|it| self.site.path().get(it));
        // An item may be spelt anew, and gain its defaults.
        let length = |it: &Value| it.as_array().map(Vec::len);
        Ok(written
            .is_some_and(|it| *it == value || value.is_array() && length(it) == length(&value)))
    }
}

/// Other values like `value`, which `node` describes. An object's differ in one member each.
fn neighbours(root: &Value, node: &Value, value: &Value) -> Vec<Value> {
    let nodes = tree::alongside(root, node);
    let mut values: Vec<Value> = nodes.iter().flat_map(|it| tree::listed(it)).cloned().collect();
    values.extend(scalars::others(value));
    for (name, member) in value.as_object().into_iter().flatten().take(16) {
        let declared = nodes.iter().find_map(|it| it["properties"].get(name));
        for other in neighbours(root, declared.unwrap_or(&Value::Null), member).into_iter().take(9)
        {
            let mut changed = value.clone();
            changed[name] = other;
            values.push(changed);
        }
    }
    values
}
