//! A catch-all variant accepts whatever the typed variants beside it refuse, and writes it back as
//! it was. So neither the union's sum nor cross-reading shows that a typed variant changed, though
//! consumers stop recognising it. The typed variants have to be compared by themselves.

use outbox_compare::{Finding, Rule, Verdict};
use outbox_schema::{Place, tree};
use serde_json::Value;

use crate::view::{resembles, standalone};

/// A schema without its catch-all variants.
pub struct TypedVariants {
    pub schema: Value,
}

/// Marks a union that lost its catch-all. The comparison ignores `x-` keywords.
const MARK: &str = "x-had-catch-all";

/// `None` if the schema has no catch-all.
pub fn without_catch_alls(schema: &Value) -> Option<TypedVariants> {
    let mut typed = schema.clone();
    let mut has_any = false;
    tree::edit(&mut typed, &mut |node| {
        let Some(Value::Array(branches)) = node.get_mut("anyOf") else { return };
        let all = branches.clone();
        let mut index = 0;
        branches.retain(|branch| {
            index += 1;
            !all[..index - 1].iter().any(|earlier| catches(schema, branch, earlier))
        });
        if branches.len() < all.len() {
            node.insert(MARK.to_owned(), true.into());
            has_any = true;
        }
    });
    has_any.then_some(TypedVariants { schema: typed })
}

impl TypedVariants {
    /// Whether a change from these variants to `new`'s keeps a consumer from recognising one.
    /// A new variant does not: that is what a catch-all is for.
    pub fn is_broken_by(&self, change: &Finding, new: &Self) -> bool {
        let union_depth = |side: &Self| {
            let places = Place::root(&side.schema).along(change.path.segments());
            places.iter().rposition(|place| place.parts().iter().any(|it| it.get(MARK).is_some()))
        };
        let Some(depth) = union_depth(self).filter(|depth| union_depth(new) == Some(*depth)) else {
            return false;
        };
        let is_addition = !change.breaks.replay
            && (matches!(change.rule, Rule::VariantAdded | Rule::EnumValueAdded)
                || depth == change.path.segments().len());
        !is_addition && change.verdict == Verdict::Breaking
    }
}

/// Whether `later` takes the usual values of `earlier` too.
fn catches(root: &Value, later: &Value, earlier: &Value) -> bool {
    // Plain variants beside `Other(String)` are listed in `x-extensible-enum`, and compared there.
    if later["type"] == "null" || tree::types(root, later) == ["string"] {
        return false;
    }
    let Some(sample) = standalone(root, earlier).and_then(|it| it.samples().into_iter().next())
    else {
        return false;
    };
    resembles(root, later, &sample)
        && standalone(root, later).is_some_and(|later| later.accepts(&sample))
}
