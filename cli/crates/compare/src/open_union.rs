//! The unknown variants of an `OpenUnion`.
//!
//! They are "any name but the known ones", so each new variant narrows them. That is no break, since
//! no producer sent the name before. So the comparison reads all of them as one variant, which has
//! the same name in every revision, and a union that has this variant may gain others.

use std::borrow::Cow;

use serde_json::{Value, json};

use crate::terms::{Scalar, Scalars};

const NAME: &str = "(unknown variant)";

/// The one value that `schema` is read as, if it describes unknown variants.
pub(crate) fn stand_in(schema: &Value) -> Option<Value> {
    let is_marked = schema.get("x-unknown-variant") == Some(&Value::Bool(true));
    is_marked.then(|| if schema["type"] == "object" { json!({NAME: {}}) } else { NAME.into() })
}

/// Whether a union with these names of variants is open.
pub(crate) fn is_open(names: &Scalars) -> bool {
    names.has(&Scalar::String(Cow::Borrowed(NAME)))
}
