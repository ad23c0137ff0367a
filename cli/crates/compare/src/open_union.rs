//! The unknown variants of an `OpenUnion`.
//!
//! They are "any name but the known ones", so each new variant narrows them. That is no break, since
//! no producer sent the name before. So the comparison reads all of them as one variant, which has
//! the same name in every revision, and a union that has this variant may gain others.

use std::borrow::Cow;

use serde_json::{Value, json};

use crate::terms::{Scalar, Scalars};

const MARK: &str = "x-unknown-variant";
const NAME: &str = "(unknown variant)";

/// The one value that `schema` is read as, if it describes unknown variants.
pub(crate) fn stand_in(schema: &Value) -> Option<Value> {
    if schema.get(MARK) != Some(&Value::Bool(true)) {
        return None;
    }
    // A marked schema that says more than `OpenUnion` writes is compared like any other.
    let mut keywords = schema.as_object()?.clone();
    keywords.retain(|keyword, _| ![MARK, "description", "examples"].contains(&keyword.as_str()));
    let keywords = Value::Object(keywords);
    let name = json!({"type": "string", "not": {"enum": schema["not"]["enum"]}});
    let wrapper = json!({
        "type": "object",
        "minProperties": 1,
        "maxProperties": 1,
        "propertyNames": {"not": {"enum": schema["propertyNames"]["not"]["enum"]}},
        "additionalProperties": true,
    });
    match keywords {
        _ if keywords == name => Some(NAME.into()),
        _ if keywords == wrapper => Some(json!({NAME: {}})),
        _ => None,
    }
}

/// Whether a union with these names of variants is open.
pub(crate) fn is_open(names: &Scalars) -> bool {
    names.has(&Scalar::String(Cow::Borrowed(NAME)))
}
