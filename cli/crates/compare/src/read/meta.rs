//! The drafts' own meta-schemas, which a document may refer to without a network.

use referencing::meta;
use serde_json::Value;
use url::Url;

/// The meta-schema that `address` names, seen from within `resource`.
pub(super) fn at(address: &str, resource: &Value) -> Option<&'static Value> {
    let relative = || Url::parse(resource.get("$id")?.as_str()?).ok()?.join(address).ok();
    let url = Url::parse(address).ok().or_else(relative)?;
    if url.host_str() != Some("json-schema.org") {
        return None;
    }
    let schema = match url.path() {
        "/draft-04/schema" => &meta::DRAFT4,
        "/draft-06/schema" => &meta::DRAFT6,
        "/draft-07/schema" => &meta::DRAFT7,
        "/draft/2019-09/schema" => &meta::DRAFT201909,
        "/draft/2019-09/meta/applicator" => &meta::DRAFT201909_APPLICATOR,
        "/draft/2019-09/meta/content" => &meta::DRAFT201909_CONTENT,
        "/draft/2019-09/meta/core" => &meta::DRAFT201909_CORE,
        "/draft/2019-09/meta/format" => &meta::DRAFT201909_FORMAT,
        "/draft/2019-09/meta/meta-data" => &meta::DRAFT201909_META_DATA,
        "/draft/2019-09/meta/validation" => &meta::DRAFT201909_VALIDATION,
        "/draft/2020-12/schema" => &meta::DRAFT202012,
        "/draft/2020-12/meta/applicator" => &meta::DRAFT202012_APPLICATOR,
        "/draft/2020-12/meta/content" => &meta::DRAFT202012_CONTENT,
        "/draft/2020-12/meta/core" => &meta::DRAFT202012_CORE,
        "/draft/2020-12/meta/format-annotation" => &meta::DRAFT202012_FORMAT_ANNOTATION,
        "/draft/2020-12/meta/meta-data" => &meta::DRAFT202012_META_DATA,
        "/draft/2020-12/meta/unevaluated" => &meta::DRAFT202012_UNEVALUATED,
        "/draft/2020-12/meta/validation" => &meta::DRAFT202012_VALIDATION,
        _ => return None,
    };
    Some(schema)
}

/// Whether `schema` is one of them, or one of their vocabularies.
pub(super) fn is_meta_schema(schema: &Value) -> bool {
    let id = schema["$id"].as_str().or(schema["id"].as_str());
    id.is_some_and(|id| at(id, schema).is_some())
}
