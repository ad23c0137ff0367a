//! The rules on whole contracts, their files, the baseline and waivers.

super::table::rules! {
    area: Contracts;

    EventAdded {
        id: "event-added",
        level: Additive,
        summary: "A new event, or a new version of one, was published.",
        before: "struct OrderPlaced { .. }",
        after: "struct OrderPlaced { .. }\nstruct OrderShipped { .. }",
        safe_way: "nothing more is needed, provided that consumers skip types that they do not know",
    }
    EventDeprecated {
        id: "event-deprecated",
        level: Additive,
        summary: "An event was marked deprecated, which allows a later release to retire it.",
        before: "struct OrderPlaced { .. }",
        after: "#[outbox(deprecated = \"use OrderCreated\")]\nstruct OrderPlaced { .. }",
        safe_way: "release the deprecation, move consumers off the event, then delete the struct",
    }
    EventRetired {
        id: "event-retired",
        level: Additive,
        summary: "An event that was released as deprecated is gone from the code. Its file stays, because old messages outlive code.",
        before: "#[outbox(deprecated = \"use OrderCreated\")]\nstruct OrderPlaced { .. }",
        after: "// The struct is deleted.",
        safe_way: "keep the schema file, which `generate` marks as retired; if the event is ever scheduled, first see that `doctor` finds none waiting",
    }
    EventRemoved {
        id: "event-removed",
        level: Breaking,
        summary: "A released event vanished without first being released as deprecated.",
        before: "struct OrderPlaced { .. }",
        after: "// The struct is deleted.",
        safe_way: "restore it, release it as deprecated, and delete it in a later change",
    }
    AggregateChanged {
        id: "aggregate-changed",
        level: Breaking,
        summary: "An event moved to another aggregate, and so to another topic.",
        before: "#[outbox(aggregate = \"order\", version = 1)]",
        after: "#[outbox(aggregate = \"sale\", version = 1)]",
        safe_way: "publish a new event under the new aggregate, and deprecate this one",
    }
    TopicChanged {
        id: "topic-changed",
        level: Breaking,
        summary: "An event goes to another topic, where its consumers are not listening.",
        before: "\"topic\": \"outbox.event.order\"",
        after: "\"topic\": \"shop.order\"",
        safe_way: "subscribe every consumer to both topics first, then waive the finding",
    }
    EnvelopeChanged {
        id: "envelope-changed",
        level: Breaking,
        summary: "An event's type, version or fields moved to other keys of the payload.",
        before: "#[outbox(aggregate = \"order\", version = 1)]",
        after: "#[outbox(aggregate = \"order\", version = 1, envelope = \"nested\")]",
        safe_way: "keep the envelope, or send the new one as the event's next version",
    }
    KeyChanged {
        id: "key-changed",
        level: Breaking,
        summary: "Another field is the key, so events land on other partitions and lose their order.",
        before: "#[outbox(key)]\norder_id: Uuid,\ncustomer_id: Uuid",
        after: "order_id: Uuid,\n#[outbox(key)]\ncustomer_id: Uuid",
        safe_way: "publish a new event with the new key, and deprecate this one",
    }
    KindChanged {
        id: "kind-changed",
        level: Breaking,
        summary: "An event changed between snapshot and delta, so consumers skip events that count or apply stale ones.",
        before: "#[outbox(aggregate = \"order\", version = 1, kind = \"snapshot\")]",
        after: "#[outbox(aggregate = \"order\", version = 1, kind = \"delta\")]",
        safe_way: "keep the released version and publish the new shape as {next_version}",
    }
    RemovedNameReused {
        id: "removed-name-reused",
        level: Breaking,
        summary: "A property that an earlier release removed is back with another shape. Old messages with the first shape may still be in the topic.",
        before: "// `note: Option<String>` was removed under a waiver.",
        after: "note: Option<u32>",
        safe_way: "give the property another name, or its former type",
    }
    SequenceAdded {
        id: "sequence-added",
        level: Additive,
        summary: "A field was marked as the sequence of an event that had none.",
        before: "revision: u64",
        after: "#[outbox(sequence)]\nrevision: u64",
        safe_way: "nothing more is needed",
    }
    SequenceChanged {
        id: "sequence-changed",
        level: Breaking,
        summary: "The sequence was removed or moved to another field, so consumers misjudge what is stale or missing.",
        before: "#[outbox(sequence)]\nrevision: u64",
        after: "revision: u64",
        safe_way: "keep the released version and publish the new shape as {next_version}",
    }
    RetiredStillRead {
        id: "retired-still-read",
        level: Breaking,
        summary: "An event is being retired while a consumer's manifest still lists it.",
        before: "#[outbox(deprecated = \"use OrderCreated\")]\nstruct OrderPlaced { .. } // billing reads it",
        after: "// The struct is deleted, and billing still reads it.",
        safe_way: "move the consumer off the event and update its manifest first",
    }
    StaleFile {
        id: "stale-file",
        level: Error,
        summary: "A schema file is missing or does not match the code.",
        before: "total: u64",
        after: "total: u64,\nnote: Option<String> // The file does not have it.",
        safe_way: "run `outbox-contracts generate` and commit the result",
    }
    RevisionTooLow {
        id: "revision-too-low",
        level: Error,
        summary: "A contract changed and its revision did not rise enough: the minor for an addition, the patch for docs.",
        before: "\"semver\": \"1.0.0\"",
        after: "\"semver\": \"1.0.0\" // A property was added.",
        safe_way: "run `outbox-contracts generate` and commit the result",
    }
    ApprovalMissing {
        id: "approval-missing",
        level: Error,
        summary: "A waived break affects a consumer that has not approved it.",
        before: "// billing reads /total.",
        after: "// /total changes under a waiver that billing has not approved.",
        safe_way: "get the approval of the consumer's owner and record it as the finding says",
    }
    WaiverExpired {
        id: "waiver-expired",
        level: Error,
        summary: "A waiver is past its expiry date and no longer covers its finding.",
        before: "// The waiver expires tomorrow.",
        after: "// The waiver expired yesterday.",
        safe_way: "fix the finding, or renew the waiver with a new date and reason",
    }
    WaiverUnused {
        id: "waiver-unused",
        level: Warning,
        summary: "A waiver matches no finding.",
        before: "// The waiver covers a change under review.",
        after: "// The change has been released or undone.",
        safe_way: "delete the waiver",
    }
    UnknownKeyword {
        id: "unknown-keyword",
        level: Warning,
        summary: "A schema has a keyword that its draft does not know, so the keyword constrains nothing.",
        before: "\"maxLength\": 8",
        after: "\"maxLenght\": 8",
        safe_way: "correct the keyword, or start its name with `x-` if it is an annotation",
    }
}
