//! The dynamic scope, which decides where `$dynamicRef` and `$recursiveRef` lead.
//!
//! Such a reference means the anchor of its name in the outermost resource that was entered on
//! the way to it. So one subschema can mean several things, and is read once for each scope.

use serde_json::Value;

use super::references::Target;

/// A document is read in at most this many scopes, since each may need a copy of every node.
const MAX_SCOPES: usize = 64;

/// An index into [`Scopes`]. The default is the scope in which no anchor is bound.
pub(super) type ScopeId = usize;

/// Every scope met so far, each a list of anchor names and what they are bound to.
pub(super) struct Scopes<'a>(Vec<Vec<(&'a str, Target<'a>)>>);

impl<'a> Scopes<'a> {
    pub fn new() -> Self {
        Self(vec![Vec::new()])
    }

    pub fn lookup(&self, scope: ScopeId, anchor: &str) -> Option<Target<'a>> {
        self.0[scope].iter().find(|(name, _)| *name == anchor).map(|(_, target)| *target)
    }

    /// The scope inside `resource`, which has these dynamic anchors. `None` if there are too many.
    pub fn enter(
        &mut self,
        outer: ScopeId,
        resource: &'a Value,
        anchors: Vec<(&'a str, &'a Value)>,
    ) -> Option<ScopeId> {
        let mut bindings = self.0[outer].clone();
        for (name, schema) in anchors {
            if self.lookup(outer, name).is_none() {
                bindings.push((name, Target { schema, resource }));
            }
        }
        if bindings.len() == self.0[outer].len() {
            return Some(outer);
        }
        bindings.sort_by_key(|(name, _)| *name);
        if let Some(known) = self.0.iter().position(|known| *known == bindings) {
            return Some(known);
        }
        if self.0.len() == MAX_SCOPES {
            return None;
        }
        self.0.push(bindings);
        Some(self.0.len() - 1)
    }
}
