//! The manual's recipes for other crates' types give true schemas, and no warning.

use outbox_contracts_tests::project::{Project, Run};
use outbox_contracts_tests::repository;

use crate::page::blocks;

#[test]
fn each_type_is_published_as_it_is_written() {
    let block = |language| blocks("events.md", "Dates, decimals and UUIDs", language).remove(0);
    let project = Project::empty("adopting-recipes");
    let library = repository().join("outbox-contracts");
    let manifest = format!(
        "[package]\nname = 'adopting-recipes'\nedition = '2024'\n{}\n\
         outbox-contracts = {{ path = {library:?}, default-features = false }}\n{}",
        block("toml"),
        Project::workspace(&[]),
    );
    project.write("Cargo.toml", manifest);
    project.write("src/lib.rs", block("rust"));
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
