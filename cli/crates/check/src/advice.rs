//! Ways out that only the whole set of events can suggest.

use outbox_discover::Event;
use outbox_schema::tree;
use outbox_store::contract::Contract;

/// Why `gone` may have vanished, going by the events that are not released yet.
pub fn for_removed_event(gone: &Contract, unreleased: &[&Event]) -> Option<String> {
    let Contract { name, version, .. } = gone;
    let mut contracts = unreleased.iter().map(|event| &event.contract);
    if let Some(next) = contracts.find(|it| it.name == *name && it.version > *version) {
        return Some(format!(
            "`version` was raised in place, and consumers still read v{version}: keep the old shape \
             as a second struct with `#[outbox(name = \"{name}\", version = {version}, ...)]`, \
             beside version {}",
            next.version
        ));
    }
    let renamed = unreleased.iter().max_by_key(|event| likeness(gone, &event.contract))?;
    likeness(gone, &renamed.contract)?;
    Some(format!(
        "if it was renamed to `{}`, keep its name on the wire with `#[outbox(name = \"{name}\")]`",
        renamed.contract.name
    ))
}

/// How many properties both have, or `None` if `new` is another event altogether.
fn likeness(gone: &Contract, new: &Contract) -> Option<usize> {
    let names = || tree::entries(&gone.schema, "properties").map(|(name, _)| name);
    let shared = names().filter(|name| new.schema["properties"].get(name).is_some()).count();
    let is_alike = (gone.version, &gone.meta.aggregate) == (new.version, &new.meta.aggregate)
        && shared * 3 > names().count() * 2;
    is_alike.then_some(shared)
}
