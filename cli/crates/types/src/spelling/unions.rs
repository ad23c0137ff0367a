//! Unions, as the enums that serde would write them from.

use std::cmp::Reverse;

use anyhow::Result;
use outbox_schema::{definitions, tree};
use serde_json::{Value, json};

use super::{NO_FIELD, Speller, describe, foreign, nullable, scalars};
use crate::shapes::{self, Tagging};

impl Speller<'_> {
    pub(super) fn union(&mut self, mut branches: Vec<Value>, hint: &str) -> Result<Value> {
        let is_null = |branch: &Value| scalars::types(branch) == ["null"];
        if branches.iter().any(is_null) {
            branches.retain(|branch| !is_null(branch));
            let spelt = match &branches[..] {
                [] => json!({"type": "null"}),
                [only] => self.use_of(only, hint)?,
                _ => self.union(branches, hint)?,
            };
            return Ok(nullable(self.named(spelt, hint)));
        }
        let known = branches.iter().filter(|branch| !tree::is_unknown_variant(branch));
        let known: Vec<_> = known.cloned().collect();
        let variants = shapes::of(self.root, &json!({"anyOf": known}))?;
        let is_open = known.len() < branches.len();
        // A reference to an enum is that enum. One to a struct is a variant.
        let root = self.root;
        let is_enum = |it| tree::target(root, it).is_some_and(|it| it.get("properties").is_none());
        let tagging = shapes::tagging(&variants);
        // An open union inside this one must stay open.
        match tagging.filter(|_| !variants.iter().any(tree::is_unknown_variant)) {
            Some(_) if is_open => self.opened("OpenUnion", known, hint),
            _ if matches!(&branches[..], [only] if is_enum(only)) => {
                self.use_of(&branches[0], hint)
            }
            Some(Tagging::External) => self.external(&variants, hint),
            Some(Tagging::Internal(tag)) => self.internal(&variants, tag, hint),
            None => self.untagged(&branches, hint),
        }
    }

    pub(super) fn open_enum(&mut self, mut branches: Vec<Value>, hint: &str) -> Result<Value> {
        let any_string = json!({"type": "string"});
        if !branches.contains(&any_string) {
            return self.union(branches, hint);
        }
        branches.retain(|branch| *branch != any_string);
        self.opened("OpenEnum", branches, hint)
    }

    fn opened(&mut self, wrapper: &str, known: Vec<Value>, hint: &str) -> Result<Value> {
        let hint = format!("{hint} known");
        let spelt = self.union(known, &hint)?;
        let name = definitions::referenced_name(&self.named(spelt, &hint));
        // An enum whose values have no names in Rust is a plain string.
        let Some(name) = name else { return Ok(json!({"type": "string"})) };
        let path = format!("outbox_contracts::{wrapper}<{name}>");
        // typify boxes a type that holds itself, but cannot see through the wrapper.
        let needs_box = self.is_recursive && wrapper == "OpenUnion";
        Ok(foreign(&name, &if needs_box { format!("std::boxed::Box<::{path}>") } else { path }))
    }

    fn external(&mut self, variants: &[Value], hint: &str) -> Result<Value> {
        let mut branches = Vec::new();
        for variant in variants {
            let listed: Vec<_> = tree::listed(variant).collect();
            let mut branch = json!({"type": "string", "enum": listed});
            for (name, content) in
                tree::entries(variant, "properties").filter(|_| listed.is_empty())
            {
                let content = self.use_of(content, &format!("{hint} {name}"))?;
                // typify would make a unit variant of `{"A": null}`, and write that as `"A"`.
                let content = if content["type"] == "null" { json!({}) } else { content };
                branch =
                    json!({"type": "object", "properties": {name: content}, "required": [name]});
            }
            if listed.len() <= 1 {
                describe(&mut branch, variant);
            }
            branches.push(branch);
        }
        Ok(json!({"oneOf": branches}))
    }

    fn internal(&mut self, variants: &[Value], tag: &str, hint: &str) -> Result<Value> {
        let mut branches = Vec::new();
        for variant in variants {
            let name = shapes::tag_value(variant, tag).unwrap_or_default();
            let mut fields = variant.clone();
            fields["properties"][tag] = json!({});
            let mut branch = self.object(&fields, &format!("{hint} {name}"))?;
            branch["properties"][tag] = json!({"type": "string", "enum": [name]});
            // typify would close every variant if one is closed.
            branch.as_object_mut().map(|keywords| keywords.remove("additionalProperties"));
            if tree::entries(&branch, "properties").count() > 1 || variants.len() == 1 {
                branch["properties"][NO_FIELD] = false.into();
            }
            describe(&mut branch, variant);
            branches.push(branch);
        }
        Ok(json!({"oneOf": branches}))
    }

    fn untagged(&mut self, branches: &[Value], hint: &str) -> Result<Value> {
        let mut ranked = Vec::new();
        for branch in branches {
            let is_common = |name: &&str| {
                branches
                    .iter()
                    .all(|other| other["properties"][*name] == branch["properties"][*name])
            };
            let own = tree::strings(branch, "required").into_iter().find(|it| !is_common(it));
            let own = own.map_or("variant", |name| shapes::tag_value(branch, name).unwrap_or(name));
            let spelt = self.use_of(branch, &format!("{hint} {own}"))?;
            if ranked.iter().all(|(_, earlier)| *earlier != spelt) {
                let ranks = shapes::of(self.root, branch)?;
                ranked.push((ranks.iter().map(rank).max(), spelt));
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        let mut spelt: Vec<_> = ranked.into_iter().map(|(_, spelt)| spelt).collect();
        Ok(if spelt.len() == 1 { spelt.remove(0) } else { json!({"oneOf": spelt}) })
    }
}

/// serde takes the first variant that fits, so those that take more come later: a struct also
/// reads an array, or an object with more fields, and a float also reads an integer.
fn rank(shape: &Value) -> (bool, bool, bool, Reverse<usize>) {
    let types = scalars::types(shape);
    (
        types.is_empty() || tree::is_unknown_variant(shape),
        types.contains(&"object"),
        types.contains(&"number"),
        Reverse(tree::list(shape, "required").len()),
    )
}
