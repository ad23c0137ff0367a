//! Law: every part must survive. Each property, map entry and variant that can be written must
//! come back in some message. Only a `skip_deserializing` field is excused.

use anyhow::Result;
use outbox_diagnostics::{Diagnostic, Rule};
use outbox_schema::{Path, Segment, tree};
use serde_json::{Value, json};

use super::truthful;
use crate::difference::is_same;
use crate::explore::scalars::{SIGNED_KEY, UNSIGNED_KEY};
use crate::explore::{Explorer, ProbeSite, Sample, lists, subschemas};
use crate::fault::fault;
use crate::jsonb;
use crate::refusal::{Cause, Refusal};

const MAX_LISTED_VALUES: usize = 300;
const HELP: &str = "make Deserialize read what Serialize writes. The usual causes are a name that \
                    differs for reading, an earlier untagged variant that takes the value, integer \
                    keys under `flatten` or in an enum, and `deny_unknown_fields` beside `flatten`";

/// The parts that were accepted and did not come back. They are judged together, because one
/// value that is refused in silence takes its neighbours along.
#[derive(Default)]
pub struct Survival {
    dropped: Vec<Dropped>,
    /// The fields with rules of their own that gave no value back, and raised no error.
    swallowed: Vec<Path>,
}

struct Dropped {
    /// The outermost value that did not come back.
    path: Path,
    /// The values whose own rules may be the cause. `None` if the cause is certainly elsewhere.
    suspects: Option<Vec<Path>>,
}

impl Survival {
    /// Judges a sample that is refused whatever its values are.
    pub fn judge_refusal(explorer: &Explorer, site: &ProbeSite) -> Option<Diagnostic> {
        let refusal = site.answer.refusal().filter(|_| site.is_new_refusal)?;
        let parts = site.sample.parts.iter().filter(|part| refusal.covers(&part.path));
        let parts: Vec<_> = parts.collect();
        if let Cause::MissingField(name) = refusal.cause() {
            let needs_it = |pointer| explorer.draft.presence_at(pointer).needs_unwritten(name);
            if parts.iter().any(|part| needs_it(&part.pointer)) {
                // `readable` reports that, at the field itself.
                return None;
            }
        }
        let refused = parts.first().map_or(site.path(), |part| &part.path);
        // Shorter routes come first, so a new refusal is about this one's last step.
        let path = if refusal.covers(site.path()) { site.path() } else { refused };
        let known = lost_in_buffer(path, refusal)
            .or_else(|| variant_never_read(explorer, site, &site.sample.payload, refusal))
            .or_else(|| truthful::reads_its_stated_type(explorer, site, path, refusal));
        let suspect = if site.has_accepted_parent { path } else { refused };
        known.or_else(|| {
            let is_certain = explorer.hints.is_plain(suspect) || is_integer_entry(site);
            Some(if is_certain {
                refused_part(path, refusal)
            } else {
                unverified(path, &refusal.reason)
            })
        })
    }

    /// Tries the values of a site that has no parts of its own.
    pub fn try_values(
        &mut self,
        explorer: &mut Explorer,
        site: &ProbeSite,
        faults: &mut Vec<Diagnostic>,
    ) -> Result<()> {
        let parts = site.sample.parts.iter().filter(|it| site.path().starts_with(&it.path));
        let mut nodes = parts.filter_map(|part| explorer.schema.pointer(&part.pointer));
        if nodes.any(|node| node["readOnly"] == true) {
            return Ok(());
        }
        if tree::listed(site.node).next().is_some() {
            return self.try_listed(explorer, site, faults);
        }
        let types = tree::own_types(site.node);
        if !types.iter().any(|name| ["boolean", "integer", "number", "string"].contains(name)) {
            return Ok(());
        }
        let Some(written) = site.answer.written() else { return Ok(()) };
        if !has_effect(explorer, site, &written)? && !survives_among_neighbours(explorer, site)? {
            self.record(explorer, site, &site.sample.payload, &written, is_integer_entry(site));
            if site.path().get(&written).is_none_or(Value::is_null)
                && !explorer.hints.is_plain(site.path())
            {
                self.swallowed.push(site.path().clone());
            }
        }
        Ok(())
    }

    pub fn finish(self, explorer: &Explorer, faults: &mut Vec<Diagnostic>) {
        faults.extend(
            self.swallowed.iter().map(|path| unverified(path, "each is dropped in silence")),
        );
        for Dropped { path, suspects } in &self.dropped {
            let neighbours = self.dropped.iter().filter(|it| it.path.parent() == path.parent());
            let mut all_suspects = neighbours.flat_map(|it| it.suspects.iter().flatten());
            if suspects.is_none() || all_suspects.all(|path| explorer.hints.is_plain(path)) {
                let predicate = "can be written, but is lost when the event is read";
                faults.push(fault(Rule::LostOnReading, path, predicate, HELP));
            }
        }
    }

    fn try_listed(
        &mut self,
        explorer: &mut Explorer,
        site: &ProbeSite,
        faults: &mut Vec<Diagnostic>,
    ) -> Result<()> {
        let path = site.path();
        for value in tree::listed(site.node).take(MAX_LISTED_VALUES) {
            let payload = site.sample.with(value.clone());
            let answer = explorer.ask(&payload, path)?;
            if let Some(refusal) = answer.refusal() {
                faults.extend(variant_never_read(explorer, site, &payload, refusal));
            }
            let Some(written) = answer.written().filter(|_| !value.is_null()) else { continue };
            let came_back = path.get(&written);
            if came_back.is_some_and(|it| is_same(it, value)) {
                continue;
            }
            let read = subschemas(&explorer.draft.read, path);
            let is_unread = value.as_str().is_some_and(|name| {
                !lists(&read, name) && read.iter().any(|node| tree::listed(node).next().is_some())
            });
            // A value that is merely absent may be a default that is not written.
            if came_back.is_some() || is_unread || read.is_empty() {
                self.record(explorer, site, &payload, &written, is_unread);
            }
        }
        Ok(())
    }

    fn record(
        &mut self,
        explorer: &Explorer,
        site: &ProbeSite,
        sent: &Value,
        written: &Value,
        is_certain: bool,
    ) {
        let is_gone = |path: &Path| {
            path.get(written).is_none_or(Value::is_null) && path.get(sent) != Some(&Value::Null)
        };
        let paths = || site.sample.parts.iter().map(|part| &part.path);
        let outermost = paths().find(|it| site.path().starts_with(it) && is_gone(it));
        let path = outermost.unwrap_or(site.path()).clone();

        let mut suspects = vec![path.clone()];
        suspects
            .extend(paths().filter(|it| it.starts_with(&path.parent()) && is_gone(it)).cloned());
        // Any refused value inside an untagged variant sends the reader on to the next variant.
        suspects.extend(explorer.outermost_untagged(site).cloned());
        self.dropped.push(Dropped { path, suspects: (!is_certain).then_some(suspects) });
    }
}

/// Whether what is written at the site depends on what was read there.
fn has_effect(explorer: &mut Explorer, site: &ProbeSite, written: &Value) -> Result<bool> {
    let first = site.path().get(written).filter(|value| !value.is_null());
    let Some(part) = site.sample.parts.iter().find(|part| part.pointer == site.pointer) else {
        return Ok(true);
    };
    let mut values = explorer.alternatives(&site.sample, part);
    if first.is_none() {
        values.extend(explorer.further_alternatives(&site.sample, part));
    }
    for value in values {
        let answer = explorer.ask_aside(site, value.clone())?;
        let Some(written) = answer.written() else { return Ok(true) };
        if site.path().get(&written).filter(|value| !value.is_null()) != first {
            if first.is_none() {
                // The first value was refused in silence, or is a default that is not written.
                explorer.ask(&site.sample.with(value.clone()), site.path())?;
                explorer.keep_repair(part, value);
            }
            return Ok(true);
        }
    }
    Ok(false)
}

/// A flattened `Option` drops its parts unless the optional properties beside them are there too.
fn survives_among_neighbours(explorer: &mut Explorer, site: &ProbeSite) -> Result<bool> {
    let mut payload = site.sample.payload.clone();
    for part in site.sample.parts.iter().filter(|part| site.path().starts_with(&part.path)) {
        let Some(node) = explorer.schema.pointer(&part.pointer) else { continue };
        let Some(Value::Object(object)) = payload.pointer_mut(&part.path.pointer()) else {
            continue;
        };
        for (name, _) in tree::entries(node, "properties") {
            let pointer = format!("{}/properties/{}", part.pointer, tree::escape(name));
            let path = part.path.then(Segment::Property(name.clone()));
            if !object.contains_key(name) {
                object.extend(explorer.sampler.value(&pointer, &path).map(|it| (name.clone(), it)));
            }
        }
    }
    let before = site.answer.written().unwrap_or_default();
    let Some(part) = site.sample.parts.iter().find(|part| part.pointer == site.pointer) else {
        return Ok(true);
    };
    let mut values = vec![site.sample.value().clone()];
    if !explorer.hints.is_plain(site.path()) {
        values.extend(explorer.alternatives(&site.sample, part));
        values.extend(explorer.further_alternatives(&site.sample, part));
    }
    let among = Sample { payload, path: site.path().clone(), parts: Vec::new() };
    for value in values {
        let payload = among.with(value.clone());
        let after = explorer.ask_text(&jsonb::text(&payload, &[]))?.written();
        if after.is_some_and(|after| site.path().get(&after) != site.path().get(&before)) {
            explorer.ask(&payload, site.path())?;
            if value != *site.sample.value() {
                explorer.keep_repair(part, value);
            }
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether the site is an entry of a map with integer keys, and holds no string that its type may
/// have refused. Then the key is the cause, even where serde does not say so.
fn is_integer_entry(site: &ProbeSite) -> bool {
    let is_entry = |pattern| site.pointer.ends_with(&tree::escape(pattern));
    let value = site.sample.value();
    site.has_accepted_parent
        && (is_entry(UNSIGNED_KEY) || is_entry(SIGNED_KEY))
        && (value.is_number() || value.is_boolean() || *value == json!([]))
}

/// A refused variant is a fault if schemars itself lists it for writing and not for reading.
fn variant_never_read(
    explorer: &Explorer,
    site: &ProbeSite,
    payload: &Value,
    refusal: &Refusal,
) -> Option<Diagnostic> {
    let name = refusal.unknown_variant()?;
    let path = site.sample.parts.iter().map(|part| &part.path).find(|path| {
        path.get(payload).is_some_and(|value| value == name || value.get(name).is_some())
            && lists(&subschemas(explorer.schema, path), name)
            && !lists(&subschemas(&explorer.draft.read, path), name)
    })?;
    Some(fault(
        Rule::UnreadablePayload,
        path,
        format!("has the variant {name:?}, which can be written but not read back"),
        "give the variant one name both ways or an `alias`, and remove any `skip_deserializing`",
    ))
}

/// These two refusals are serde's own limits, so they are faults whatever the type is.
pub fn lost_in_buffer(path: &Path, refusal: &Refusal) -> Option<Diagnostic> {
    let is_entry = matches!(path.segments().last(), Some(Segment::Key(_)));
    let (path, what, way_out) = match refusal.cause() {
        Cause::BufferedIntegerKey => {
            let map = if is_entry { path.parent() } else { path.clone() };
            (map, "a map with integer keys", "use string keys")
        }
        Cause::BufferedWideInteger => (path.clone(), "a 128-bit integer", "write it as a string"),
        _ => return None,
    };
    Some(fault(
        Rule::UnreadablePayload,
        &path,
        format!("holds {what}, which can be written but not read back ({})", refusal.reason),
        &format!("{way_out}, or move it out of `flatten` and tagged enums"),
    ))
}

pub fn refused_part(path: &Path, refusal: &Refusal) -> Diagnostic {
    let predicate = format!("can be written, but is refused when it is read ({})", refusal.reason);
    fault(Rule::LostOnReading, path, predicate, HELP)
}

fn unverified(path: &Path, reason: &str) -> Diagnostic {
    fault(
        Rule::UnverifiedSchema,
        path,
        format!("is not checked against its schema, because no sample was accepted ({reason})"),
        "give the field a value that it accepts, with `#[schemars(example = ...)]`, or commit a \
         captured payload",
    )
}
