//! Sample payloads and violations.

use serde_json::{Value, json};

use crate::schema;

fn order() -> Value {
    let variant = |tag, field: &str| {
        let properties = json!({"kind": {"const": tag}, field: {"type": "string"}});
        json!({"type": "object", "properties": properties, "required": ["kind", field]})
    };
    json!({
        "type": "object",
        "properties": {
            "id": {"type": "string", "format": "uuid"},
            "coupon": {"type": ["string", "null"], "examples": ["SPRING"]},
            "quantity": {"type": "integer", "format": "uint8"},
            "payment": {"anyOf": [{"oneOf": [variant("card", "last4"), variant("bank", "iban")]}, {"type": "null"}]},
            "parts": {"type": "array", "items": {"$ref": "#"}},
            "stock": {"type": "object", "additionalProperties": {"type": "boolean"}},
        },
        "required": ["id"],
    })
}

#[test]
fn samples_cover_every_part() {
    let samples = schema(&order()).samples();
    assert_eq!(samples[0].as_object().unwrap().len(), 6);
    assert_eq!(samples[0]["coupon"], "SPRING");
    assert_eq!(samples[1].as_object().unwrap().len(), 1);
    for (pointer, value) in [
        ("/coupon", json!(null)),
        ("/quantity", json!(0)),
        ("/quantity", json!(255)),
        ("/payment/kind", json!("card")),
        ("/payment/kind", json!("bank")),
        ("/parts", json!([])),
        ("/parts/0/id", samples[0]["id"].clone()),
        ("/stock", json!({})),
        ("/stock/key", json!(true)),
    ] {
        assert!(samples.iter().any(|it| it.pointer(pointer) == Some(&value)), "{pointer} {value}");
    }
}

#[test]
fn violations_assert_formats_and_look_into_the_branch_that_was_meant() {
    let payment = json!({"kind": "bank", "iban": 1});
    let payload = json!({"id": "x".repeat(5000), "quantity": 256, "payment": payment});
    let violations = schema(&order()).violations(&payload).unwrap();
    let mut paths: Vec<_> = violations.iter().map(|violation| violation.path.as_str()).collect();
    paths.sort_unstable();
    assert_eq!(paths, ["/id", "/payment/iban", "/quantity"]);
    assert!(violations.iter().all(|violation| violation.message.len() < 200));
}
