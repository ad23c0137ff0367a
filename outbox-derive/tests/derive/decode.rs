use std::collections::BTreeMap;

use outbox_contracts::{DecodeError, OpenEnum, OutboxEvent};

use crate::event;

event! { struct Placed { #[outbox(key)] id: u8, lines: Vec<BTreeMap<u32, u128>> } }

fn round_trips<E: OutboxEvent + PartialEq + std::fmt::Debug>(event: E) {
    assert_eq!(E::decode(event.encode().unwrap().payload()).unwrap(), event);
}

#[test]
fn integer_keys_and_wide_integers_round_trip() {
    round_trips(Placed { id: 1, lines: vec![[(7, u128::MAX)].into()] });
}

#[test]
fn a_closed_struct_and_a_flattened_map_never_see_the_envelope() {
    event! { #[serde(deny_unknown_fields)] struct Closed { #[outbox(key)] id: u8 } }
    event! { struct Open { #[outbox(key)] id: u8, #[serde(flatten)] rest: BTreeMap<String, f64> } }

    round_trips(Closed { id: 1 });
    round_trips(Open { id: 1, rest: [("a\"b".into(), 0.1)].into() });
    assert!(Closed::decode(r#"{"type":"Closed","version":1,"id":1,"more":2}"#).is_err());
}

#[test]
fn order_and_unknown_fields_do_not_matter() {
    let payload = r#"{"id": 1, "new": [], "lines": [], "version": 1, "typ\u0065": "Placed"}"#;
    assert_eq!(Placed::decode(payload).unwrap(), Placed { id: 1, lines: vec![] });
}

#[test]
fn each_mismatch_has_its_own_error() {
    let error = |payload: &str| Placed::decode(payload).unwrap_err();
    assert!(matches!(error(r#"{"type":"Paid","version":1}"#),
        DecodeError::WrongType { expected: "Placed", found, .. } if found == "Paid"));
    assert!(matches!(
        error(r#"{"type":"Placed","version":2}"#),
        DecodeError::WrongVersion { expected: 1, found: 2, .. }
    ));
    assert!(matches!(error(r#"{"type":"Placed","version":1,"id":1,"lines":[{"1":"x"}]}"#),
        DecodeError::Fields { path, .. } if path.starts_with("lines[0]")));
    for payload in [
        "",
        "[]",
        r#"{"version":1}"#,
        r#"{"type":"Placed","version":"1"}"#,
        r#"{"type":"Paid","type":"Placed","version":1}"#,
    ] {
        assert!(matches!(error(payload), DecodeError::NotAnEvent { .. }), "{payload}");
    }
}

#[test]
fn an_open_enum_keeps_what_it_does_not_know() {
    #[derive(
        Debug,
        PartialEq,
        Eq,
        PartialOrd,
        Ord,
        serde::Serialize,
        serde::Deserialize,
        schemars::JsonSchema,
    )]
    enum Channel {
        Web,
        /// Documented, so that schemars lists it apart.
        Store,
    }
    event! { struct Sold { #[outbox(key)] id: u8, by: BTreeMap<OpenEnum<Channel>, OpenEnum<Channel>> } }

    let kiosk = || OpenEnum::Unknown("Kiosk".into());
    let by = [(Channel::Web.into(), kiosk()), (kiosk(), Channel::Store.into())].into();
    round_trips(Sold { id: 1, by });
    assert!(serde_json::from_str::<OpenEnum<Channel>>("7").is_err());
    let schema = schemars::schema_for!(OpenEnum<Channel>);
    assert_eq!(schema.as_value()["x-extensible-enum"], serde_json::json!(["Web", "Store"]));
}
