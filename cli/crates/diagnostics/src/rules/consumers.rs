//! The rules on consumers' manifests.

super::table::rules! {
    area: Consumers;

    ConsumerUnknownEvent {
        id: "consumer-unknown-event",
        level: Error,
        summary: "A consumer's manifest names an event that is not published.",
        before: "// The manifest reads OrderPlaced.",
        after: "// The manifest reads OrderPlacd.",
        safe_way: "correct the name in the manifest",
    }
    ConsumerUnknownVersion {
        id: "consumer-unknown-version",
        level: Error,
        summary: "A consumer's manifest names a version that is not published.",
        before: "// The manifest reads version 1.",
        after: "// The manifest reads version 2, which does not exist yet.",
        safe_way: "publish that version first, or correct the manifest",
    }
    ConsumerUnknownField {
        id: "consumer-unknown-field",
        level: Error,
        summary: "A consumer's manifest names a field that the event does not have.",
        before: "// The manifest reads /total.",
        after: "// The manifest reads /totl.",
        safe_way: "correct the field in the manifest",
    }
    ConsumerFieldRemoved {
        id: "consumer-field-removed",
        level: Warning,
        summary: "A consumer's manifest names a field that this change removes.",
        before: "total: u64,\nnote: Option<String> // billing reads it",
        after: "total: u64",
        safe_way: "keep the field, or take it out of the manifest once it is no longer read",
    }
    ConsumerWouldPark {
        id: "consumer-would-park",
        level: Warning,
        summary: "A new version appears, and a consumer of the event does not read it yet.",
        before: "struct OrderPlaced { .. } // version 1, which billing reads",
        after: "struct OrderPlacedV1 { .. }\nstruct OrderPlaced { .. } // version 2",
        safe_way: "deploy the consumer first, or send both versions with `Batch::push_versions`",
    }
    ConsumerReadsDeprecated {
        id: "consumer-reads-deprecated",
        level: Warning,
        summary: "A consumer's manifest lists a deprecated event.",
        before: "struct OrderPlaced { .. } // billing reads it",
        after: "#[outbox(deprecated = \"use OrderCreated\")]\nstruct OrderPlaced { .. }",
        safe_way: "move the consumer to the event's successor",
    }
    ConsumerReadsRetired {
        id: "consumer-reads-retired",
        level: Error,
        summary: "A consumer's manifest lists an event that is no longer produced.",
        before: "// The manifest reads version 2.",
        after: "// The manifest reads the retired version 1.",
        safe_way: "move the consumer to a live version, and update its manifest",
    }
}
