//! `asyncapi.json`, as the official parser reads it.

use outbox_contracts_tests::browser::node_script;
use outbox_contracts_tests::{cli, output};
use serde_json::{Value, json};

use crate::fixture::{Folder, contract, parcel};

fn parse(folder: &Folder) -> Value {
    output(node_script("parse-asyncapi.js").arg(folder.path("site/asyncapi.json"))).exits(0).json()
}

#[test]
fn the_parser_accepts_the_shop_and_every_shape() {
    let folder = Folder::shop();
    let mut retired = parcel(1);
    retired.meta.retired = true;
    let recursive = json!({"parent": {"$ref": "#/$defs/A%20B"}});
    let definitions = json!({"A B": {"type": "array", "items": {"$ref": "#/$defs/A%20B"}}});
    for contract in [retired, parcel(2), contract("Tree", 1, recursive, definitions)] {
        folder.publish(&contract);
    }
    folder.build(&["--base-url", "https://events.example.com"]);

    let parsed = parse(&folder);
    assert_eq!((&parsed["parsed"], &parsed["complaints"]), (&json!(true), &json!([])));
    let channels = parsed["channels"].as_array().unwrap();
    let topics: Vec<&Value> = channels.iter().map(|channel| &channel["topic"]).collect();
    assert_eq!(topics, ["outbox.event.order", "outbox.event.parcel", "outbox.event.payment"]);
    let expected = json!({
        "id": "OrderPlaced.v1",
        "headers": ["id"],
        "fields": ["customerId", "orderId", "totalCents", "type", "version"],
        "key": "string",
    });
    assert_eq!(channels[0]["messages"][0], expected);

    let sent = &folder.json("site/asyncapi.json")["operations"]["send.outbox.event.parcel"];
    assert!(sent.to_string().contains("Parcel.v2") && !sent.to_string().contains("Parcel.v1"));
}

#[test]
fn topics_that_differ_only_in_punctuation_keep_a_channel_each() {
    let mut contracts = [parcel(1), parcel(2)];
    contracts[0].meta.topic = "shop/parcel".into();
    contracts[1].meta.topic = "shop:parcel".into();
    let folder = Folder::with(&contracts);
    folder.build(&[]);
    let document = folder.json("site/asyncapi.json");
    let channels = document["channels"].as_object().unwrap().values();
    assert_eq!(Vec::from_iter(channels.map(|it| &it["address"])), ["shop/parcel", "shop:parcel"]);
}

#[test]
fn each_message_has_the_headers_that_its_own_outbox_declares() {
    let folder = Folder::empty();
    folder.write("north/outbox.toml", "[database]\nheaders = ['X-Tenant']");
    folder.write("north/schemas/parcel/Parcel.v1.json", parcel(1).render(None));
    folder.write("south/schemas/parcel/Parcel.v2.json", parcel(2).render(None));
    for services in [&[][..], &["--service=north=schemas", "--service=south=../south/schemas"]] {
        let arguments = [&["catalog", "--out=../site"], services].concat();
        output(&mut cli(folder.path("north").as_path(), &arguments)).exits(0);
        let parsed = parse(&folder);
        assert_eq!(parsed["complaints"], json!([]));
        assert_eq!(
            parsed["channels"][0]["messages"].as_array().unwrap().len(),
            services.len().max(1)
        );
        let messages = &folder.json("site/asyncapi.json")["components"]["messages"];
        let headers = &messages["Parcel.v1"]["headers"];
        assert_eq!(headers["properties"]["X-Tenant"], json!({"type": "string"}));
        assert_eq!(headers["required"], json!(["id"]));
        assert!(!messages["Parcel.v2"].to_string().contains("X-Tenant"));
    }
}

#[test]
fn the_parser_notices_a_payload_schema_that_is_not_valid() {
    let folder = Folder::with(&[parcel(1)]);
    folder.build(&[]);
    let mut document = folder.json("site/asyncapi.json");
    document["components"]["schemas"]["Parcel.v1"]["properties"]["weight"]["type"] = json!("heavy");
    folder.write("site/asyncapi.json", document.to_string());
    assert!(parse(&folder)["complaints"].to_string().contains("weight"));
}

#[test]
fn the_draft_7_schemas_accept_what_the_contracts_do() {
    let mut original = parcel(1);
    original.schema["properties"]["from"]["required"] = json!(["city"]);
    let folder = Folder::with(&[original.clone()]);
    folder.build(&[]);
    let schemas = &folder.json("site/asyncapi.json")["components"]["schemas"];
    let respelt =
        json!({"$ref": "#/components/schemas/Parcel.v1", "components": {"schemas": schemas}});
    for (field, value, is_valid) in [
        ("size", json!([1, 2]), true),
        ("size", json!([1, "2"]), false),
        ("size", json!([1, 2, 3]), false),
        ("from", json!({"city": "Delft"}), true),
        ("from", json!({"city": 1}), false),
        ("from", json!({}), false),
        ("box", json!({"inner": [{"label": 1}]}), false),
    ] {
        let payload = json!({"type": "Parcel", "version": 1, "id": "0198c5a2-7e3b-7c41-9d2f-5b8e1a6c4f03", field: value});
        assert_eq!(jsonschema::is_valid(&original.schema, &payload), is_valid, "{payload}");
        assert_eq!(jsonschema::draft7::is_valid(&respelt, &payload), is_valid, "{payload}");
    }
}
