use std::collections::BTreeMap;
use std::rc::Rc;

use outbox_contracts::{EncodeError, OutboxEvent};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::event;

event! { struct Noted { #[outbox(key)] id: String, note: Value } }

fn noted(id: &str, note: Value) -> Result<String, EncodeError> {
    Ok(Noted { id: id.to_owned(), note }.encode()?.key().to_owned())
}

#[test]
fn keys_are_what_the_payload_says() {
    #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
    struct Id<T>(T);
    event! { struct Wide { #[outbox(key)] id: Id<i128> } }
    event! { struct Unique { #[outbox(key)] id: Id<Uuid> } }

    assert_eq!(Wide { id: Id(i128::MIN) }.encode().unwrap().key(), i128::MIN.to_string());
    assert_eq!(Unique { id: Id(Uuid::max()) }.encode().unwrap().key(), Uuid::max().to_string());
    assert_eq!(noted("a\"b\\", Value::Null).unwrap(), "a\"b\\");
}

#[test]
fn a_key_has_1_to_255_characters() {
    assert!(noted(&"é".repeat(255), Value::Null).is_ok());
    // PostgreSQL would trim the trailing space without a word.
    for key in [String::new(), "é".repeat(256), "a".repeat(255) + " "] {
        assert!(matches!(noted(&key, Value::Null), Err(EncodeError::Key { field: "id", .. })));
    }
}

#[test]
fn a_key_or_sequence_hidden_behind_an_alias_is_checked() {
    type Id = Option<f32>;
    event! { struct Aliased { #[outbox(key)] id: Id, #[outbox(sequence)] count: i8 } }
    event! { struct Counted { #[outbox(key)] id: u8, #[outbox(sequence)] count: i128 } }

    for id in [None, Some(1.5)] {
        assert!(matches!(Aliased { id, count: 1 }.encode(), Err(EncodeError::Key { .. })));
    }
    for count in [-1, i128::from(i64::MAX) + 1] {
        assert!(matches!(Counted { id: 1, count }.encode(), Err(EncodeError::Sequence { .. })));
    }
}

#[test]
fn nul_is_refused_wherever_it_is() {
    for note in [json!("a\0"), json!({"\0": 1}), json!([["\\\0"]])] {
        let error = noted("1", note).unwrap_err().to_string();
        assert!(error.contains(r#""note" holds a NUL"#), "{error}");
    }
    assert!(matches!(noted("\0", Value::Null), Err(EncodeError::Unstorable { .. })));
    assert!(noted("1", json!("\\u0000")).is_ok(), "a backslash and five letters are not NUL");
}

#[test]
fn nan_and_infinity_are_refused_with_their_path() {
    event! { struct Weighed { #[outbox(key)] id: u8, scales: BTreeMap<String, Vec<Option<f32>>> } }
    let weighed = |weight| Weighed { id: 1, scales: [("a".into(), vec![None, weight])].into() };

    assert!(weighed(Some(1.0)).encode().is_ok());
    for weight in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        let error = weighed(Some(weight)).encode().unwrap_err();
        assert!(matches!(&error, EncodeError::NotFinite { path, .. } if path == "scales.a[1]"));
    }
}

#[test]
fn a_flattened_map_cannot_overwrite_the_envelope_or_a_field() {
    event! { struct Open { #[outbox(key)] id: u8, #[serde(flatten)] rest: BTreeMap<String, u8> } }
    for name in ["type", "version", "id"] {
        let error = Open { id: 1, rest: [(name.into(), 2)].into() }.encode().unwrap_err();
        assert!(matches!(&error, EncodeError::RepeatedField { field, .. } if field == name));
    }
}

#[test]
fn a_key_written_twice_is_refused_at_any_depth() {
    #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
    struct Line {
        sku: u8,
        #[serde(flatten)]
        rest: BTreeMap<String, u8>,
    }
    event! { struct Packed { #[outbox(key)] id: u8, boxes: BTreeMap<String, Vec<Line>> } }
    let packed = |extra: &str| {
        let line = |name: &str| Line { sku: 1, rest: [(name.into(), 2)].into() };
        Packed { id: 1, boxes: [("a".into(), vec![line("id"), line(extra)])].into() }
    };

    assert!(packed("id").encode().is_ok(), "other objects may have the same keys");
    let error = packed("sku").encode().unwrap_err();
    assert!(matches!(&error, EncodeError::RepeatedField { field, .. } if field == "boxes.a.sku"));
}

#[test]
fn the_deepest_payload_that_encodes_also_decodes() {
    let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!([inner]));
    let deepest = Noted { id: "1".into(), note: nested(126) };
    let encoded = deepest.encode().unwrap();
    assert_eq!(Noted::decode(encoded.payload()).unwrap(), deepest);
    assert!(serde_json::from_str::<Value>(encoded.payload()).is_ok());
    assert!(matches!(noted("1", nested(127)), Err(EncodeError::Unstorable { .. })));
}

#[test]
fn enqueue_can_be_spawned_even_if_the_event_is_not_sync() {
    event! { struct Shared { #[outbox(key)] id: Rc<u8> } }
    fn is_send<'a>(event: &'a Shared, tx: &'a mut sqlx::PgTransaction<'static>) -> impl Send + 'a {
        event.enqueue(tx)
    }
    let _compiles = is_send;
    assert_eq!(Shared { id: Rc::new(3) }.encode().unwrap().key(), "3");
}
