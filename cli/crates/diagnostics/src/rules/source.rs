//! The rules on how events are declared.

super::table::rules! {
    area: Source;

    EventNotExported {
        id: "event-not-exported",
        level: Error,
        summary: "The source declares an event that the build did not report, so it would have no contract. It may be behind a feature that is off, inside a function, in a target with `harness = false`, or in a package that is not a member of the workspace.",
        before: "struct OrderPlaced { .. }",
        after: "#[cfg(feature = \"orders\")]\nstruct OrderPlaced { .. }",
        safe_way: "enable the feature or move the event, as the finding says",
    }
    EventPerhapsNotExported {
        id: "event-perhaps-not-exported",
        level: Warning,
        summary: "The source may declare an event that the build did not report: inside a macro, under another `cfg`, or in a path dependency outside the workspace.",
        before: "struct OrderPlaced { .. }",
        after: "macro_rules! event { .. } // Never called in this build.",
        safe_way: "check that each such event has a schema file, or declare it directly",
    }
    FeaturesNotApplied {
        id: "features-not-applied",
        level: Warning,
        summary: "The events could not be built with the features that other members of the workspace turn on, so production may write something else.",
        safe_way: "make `cargo test --workspace --no-run` succeed, or leave out members that are built apart with `--exclude`",
    }
    TestDependentShape {
        id: "test-dependent-shape",
        level: Error,
        summary: "An event's shape depends on `cfg(test)`, so its contract would not describe what production writes.",
        before: "total: u64",
        after: "total: u64,\n#[cfg(test)]\ntrace: String",
        safe_way: "give the event one shape in every build",
    }
    DuplicateEvent {
        id: "duplicate-event",
        level: Error,
        summary: "Two structs have the same event name and version.",
        before: "#[outbox(name = \"OrderPlaced\", version = 2)]\nstruct OrderPlacedV2 { .. }",
        after: "#[outbox(name = \"OrderPlaced\", version = 1)]\nstruct OrderPlacedV2 { .. }",
        safe_way: "give one of them another `name` or the next `version`",
    }
    NameCollision {
        id: "name-collision",
        level: Error,
        summary: "Two names differ only in case, so their files would be one file on macOS and Windows. Two aggregates that differ only in `.` and `_` collide in Kafka.",
        before: "struct OrderPlaced { .. }",
        after: "struct OrderPlaced { .. }\nstruct Orderplaced { .. }",
        safe_way: "rename one of them",
    }
    EnvelopeClash {
        id: "envelope-clash",
        level: Error,
        summary: "A flattened field is written as `type` or `version`, which the envelope owns.",
        before: "#[serde(flatten)]\naudit: Audit // { actor }",
        after: "#[serde(flatten)]\naudit: Audit // { actor, version }",
        safe_way: "give the field another wire name with `#[serde(rename = \"...\")]`",
    }
    InvalidKey {
        id: "invalid-key",
        level: Error,
        summary: "The key is not always written as a string or an integer.",
        before: "#[outbox(key)]\norder_id: Uuid",
        after: "#[outbox(key)]\n#[serde(skip)]\norder_id: Uuid",
        safe_way: "mark a field that is always written, as a string or an integer",
    }
    InvalidSequence {
        id: "invalid-sequence",
        level: Error,
        summary: "The sequence is not always written as an integer.",
        before: "#[outbox(sequence)]\nrevision: u64",
        after: "#[outbox(sequence)]\n#[serde(skip)]\nrevision: u64",
        safe_way: "mark a field that is always written, as an integer",
    }
    InvalidSchema {
        id: "invalid-schema",
        level: Error,
        summary: "A type produces a schema that no validator can use.",
        before: "#[schemars(regex(pattern = \"^[A-Z]+$\"))]\ncode: String",
        after: "#[schemars(regex(pattern = \"^[A-Z+$\"))]\ncode: String",
        safe_way: "correct the `schemars` attribute or the `JsonSchema` implementation",
    }
}
