//! Law: a type that says it is open can gain variants. `OpenEnum` compiles on any enum, and keeps
//! only unknown strings. `OpenUnion` compiles on an enum that has no tag to tell a variant by.

use outbox_diagnostics::{Diagnostic, Rule};
use outbox_schema::tree;

use crate::explore::{Explorer, ProbeSite};
use crate::fault::fault;

pub fn is_open(explorer: &Explorer, site: &ProbeSite) -> Option<Diagnostic> {
    site.node.get("x-extensible-enum")?;
    let types = tree::types(explorer.schema, site.node);
    types.iter().any(|name| !["string", "null"].contains(name)).then(|| {
        let predicate = "is not open to new variants that hold data";
        let help = "use `OpenUnion` on a tagged enum, from the event's next version on";
        fault(Rule::NotOpen, site.path(), predicate, help)
    })
}
