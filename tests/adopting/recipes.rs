//! The manual's recipes for other crates' types give true schemas, and no warning.

use outbox_contracts_tests::project::{Project, Run};
use outbox_contracts_tests::repository;

use crate::page::{assert_quoted, blocks};

const DEPENDENCIES: &str = r#"[dependencies]
chrono = { version = "0.4", default-features = false, features = ["serde", "std"] }
jiff = { version = "0.2", default-features = false, features = ["serde", "std"] }
rust_decimal = "1"
schemars = { version = "1", features = ["chrono04", "jiff02", "rust_decimal1", "uuid1"] }
serde = { version = "1", features = ["derive"] }
time = { version = "0.3", features = ["serde-well-known"] }
uuid = { version = "1", features = ["serde"] }
"#;

const EVENT: &str = r#"use {outbox_contracts::OutboxEvent, schemars::JsonSchema, serde::Deserialize, serde::Serialize};

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "payment", version = 1)]
pub struct Paid {
    #[outbox(key)]
    id: uuid::Uuid,
    chrono_at: chrono::DateTime<chrono::Utc>,
    chrono_day: chrono::NaiveDate,
    jiff_at: jiff::Timestamp,
    // schemars has no feature for the `time` crate, whose own format is not RFC 3339.
    #[serde(with = "time::serde::rfc3339")]
    #[schemars(with = "String", extend("format" = "date-time"))]
    time_at: time::OffsetDateTime,
    // Written as a string, such as "19.90".
    amount: rust_decimal::Decimal,
}
"#;

#[test]
fn each_type_is_published_as_it_is_written() {
    assert_quoted(&blocks("events.md", "Dates, decimals and UUIDs", "rust")[0], EVENT);
    let project = Project::empty("adopting-recipes");
    let library = repository().join("outbox-contracts");
    let manifest = format!(
        "[package]\nname = 'adopting-recipes'\nedition = '2024'\n{DEPENDENCIES}\n\
         outbox-contracts = {{ path = {library:?}, default-features = false }}\n{}",
        Project::workspace(&[]),
    );
    project.write("Cargo.toml", manifest);
    project.write("src/lib.rs", EVENT);
    Run::of(project.program(env!("CARGO")).arg("fetch").env_remove("CARGO_NET_OFFLINE")).expect(0);

    project.run(&["generate"]).expect(0).never_says("warning[");
    let properties = &project.json("schemas/payment/Paid.v1.json")["properties"];
    for (field, format) in [
        ("id", "uuid"),
        ("chrono_at", "date-time"),
        ("chrono_day", "date"),
        ("time_at", "date-time"),
        ("jiff_at", "date-time"),
    ] {
        assert_eq!([&properties[field]["type"], &properties[field]["format"]], ["string", format]);
    }
    assert_eq!(properties["amount"]["type"], "string");

    project.edit("src/lib.rs", "time::serde::rfc3339", "time::serde::rfc2822");
    project.run(&["check"]).expect(1).says("/time_at");
}
