//! Files that users commit, as release 3 has them. Those in the folder `stored` are never edited.

use outbox_contracts_tests::project::Project;

/// It has all that only format 2 can state.
const CONTRACT: &str = include_str!("stored/Registered.v2.json");
const EVENT: &str = r#"
use outbox_contracts::{EnvelopeFormat, Part};

const WIRE: EnvelopeFormat = EnvelopeFormat::new(&[
    ("id", Part::Id),
    ("key", Part::Key),
    ("kind", Part::Type),
    ("revision", Part::Version),
    ("time", Part::Time),
    ("seconds", Part::UnixSeconds),
    ("millis", Part::UnixMillis),
    ("source", Part::Text("shop")),
    ("body", Part::Object(&[("data", Part::Data), ("metadata", Part::Metadata)])),
])
.type_header("kind");

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "user", version = 2, envelope = WIRE, key_passed)]
pub struct Registered { email: String }
"#;

#[test]
fn a_contract_of_format_2_still_describes_its_event() {
    let project = Project::new("release-format-2", EVENT);
    project.write("schemas/user/Registered.v2.json", CONTRACT);
    let report = project.run(&["check", "--format", "json"]).expect(0).json();
    assert_eq!(report["contracts"][0]["verdict"], "same", "{report:#}");
}

#[test]
fn every_setting_is_still_read() {
    let project = Project::empty("release-settings");
    project.write("outbox.toml", include_str!("stored/outbox.toml"));
    let sql = project.run(&["sql", "--effects"]).expect(0);
    sql.says(r#""public"."calls""#).says(r#""billing"."outgoing""#).says("tenant_id");
}
