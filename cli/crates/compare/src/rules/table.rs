//! The text of every rule. `explain` and `docs/rules.md` are both rendered from it.

use super::{Level, rules};

rules! {
    PropertyAdded {
        id: "property-added",
        level: Additive,
        summary: "An optional property was added to an open object.",
        before: "total: u64",
        after: "total: u64,\nnote: Option<String>",
        safe_way: "nothing more is needed: old consumers skip the property, and old messages read as `None`",
    }
    RequiredPropertyAdded {
        id: "required-property-added",
        level: Breaking,
        summary: "A required property was added, and old messages lack it.",
        before: "total: u64",
        after: "total: u64,\ncurrency: String",
        safe_way: "make it an `Option` or give it `#[serde(default)]`",
    }
    PropertyAddedToClosedObject {
        id: "property-added-to-closed-object",
        level: Breaking,
        summary: "A property was added to an object that refuses or constrains unknown properties, or to the keys of a map.",
        before: "#[serde(deny_unknown_fields)]\nstruct Parcel { grams: u32 }",
        after: "#[serde(deny_unknown_fields)]\nstruct Parcel { grams: u32, fragile: Option<bool> }",
        safe_way: "keep the released version and publish the new shape as the next `version`; leave that one open, so that it can grow",
    }
    PropertyRemoved {
        id: "property-removed",
        level: Breaking,
        summary: "A property was removed or renamed. Consumers may read it even if it was optional.",
        before: "total: u64,\nnote: Option<String>",
        after: "total: u64",
        safe_way: "keep writing it and mark it `#[deprecated]`; to rename it in Rust alone, add `#[serde(rename = \"...\")]`",
    }
    PropertyNowRequired {
        id: "property-now-required",
        level: Breaking,
        summary: "An optional property became required, and old messages may lack it.",
        before: "#[serde(default)]\ngift: bool",
        after: "gift: bool",
        safe_way: "keep it optional, or keep the released version and publish the new shape as the next `version`",
    }
    PropertyNowOptional {
        id: "property-now-optional",
        level: Breaking,
        summary: "A required property became optional, and old consumers need it.",
        before: "quantity: u32",
        after: "#[serde(default)]\nquantity: u32",
        safe_way: "keep it required, or keep the released version and publish the new shape as the next `version`",
    }
    TypeChanged {
        id: "type-changed",
        level: Breaking,
        summary: "A value has another JSON type, or gained or lost `null`.",
        before: "total_cents: i64",
        after: "total_cents: String",
        safe_way: "add a new optional property beside the old one, or keep the released version and publish the new shape as the next `version`",
    }
    EnumValueAdded {
        id: "enum-value-added",
        level: Breaking,
        summary: "A value was added to a fixed set, and old consumers reject it.",
        before: "enum Status { Open, Paid }",
        after: "enum Status { Open, Paid, Refunded }",
        safe_way: "keep the released version and publish the new shape as the next `version`; wrap the enum in `OpenEnum` there, so that it can grow",
    }
    EnumValueRemoved {
        id: "enum-value-removed",
        level: Breaking,
        summary: "A value was removed from a fixed set, and old messages may hold it.",
        before: "enum Status { Open, Paid, Void }",
        after: "enum Status { Open, Paid }",
        safe_way: "keep the variant and stop producing it",
    }
    ValuesChanged {
        id: "values-changed",
        level: Breaking,
        summary: "A constant changed, or a value became or ceased to be one of a fixed set.",
        before: "status: Status",
        after: "status: String",
        safe_way: "keep the released version and publish the new shape as the next `version`",
    }
    OpenEnumValueAdded {
        id: "open-enum-value-added",
        level: Additive,
        summary: "A value was added to an `OpenEnum`, whose consumers expect unknown values.",
        before: "channel: OpenEnum<Channel>\nenum Channel { Web }",
        after: "channel: OpenEnum<Channel>\nenum Channel { Web, Store }",
        safe_way: "nothing more is needed: old consumers read the value as unknown",
    }
    OpenEnumValueRemoved {
        id: "open-enum-value-removed",
        level: Breaking,
        summary: "A value was removed from an `OpenEnum`, so consumers no longer recognise it in old messages.",
        before: "channel: OpenEnum<Channel>\nenum Channel { Web, Store }",
        after: "channel: OpenEnum<Channel>\nenum Channel { Web }",
        safe_way: "keep the variant and stop producing it",
    }
    VariantAdded {
        id: "variant-added",
        level: Breaking,
        summary: "A union gained a variant, and old consumers reject it.",
        before: "enum Payment { Card { last4: String } }",
        after: "enum Payment { Card { last4: String }, Bank { iban: String } }",
        safe_way: "keep the released version and publish the new shape as the next `version`",
    }
    VariantRemoved {
        id: "variant-removed",
        level: Breaking,
        summary: "A union lost a variant, and old messages may hold it.",
        before: "enum Payment { Card { last4: String }, Bank { iban: String } }",
        after: "enum Payment { Card { last4: String } }",
        safe_way: "keep the variant and stop producing it",
    }
    RangeChanged {
        id: "range-changed",
        level: Breaking,
        summary: "The range or step of a number changed. A wider one breaks old consumers, a narrower one old messages.",
        before: "quantity: u32",
        after: "quantity: u64",
        safe_way: "keep the old bounds with `#[schemars(range(...))]`, or keep the released version and publish the new shape as the next `version`",
    }
    LengthChanged {
        id: "length-changed",
        level: Breaking,
        summary: "The allowed size of a string, array or object changed.",
        before: "position: [f64; 2]",
        after: "position: [f64; 3]",
        safe_way: "keep the old size, or keep the released version and publish the new shape as the next `version`",
    }
    PatternChanged {
        id: "pattern-changed",
        level: Breaking,
        summary: "A pattern now matches other strings.",
        before: "#[schemars(regex(pattern = \"^[A-Z]{2}$\"))]\ncountry: String",
        after: "#[schemars(regex(pattern = \"^[A-Z]{3}$\"))]\ncountry: String",
        safe_way: "add a new optional property beside the old one, or keep the released version and publish the new shape as the next `version`",
    }
    FormatChanged {
        id: "format-changed",
        level: Breaking,
        summary: "A format, content encoding or media type was added, removed or changed.",
        before: "customer: Uuid",
        after: "customer: String",
        safe_way: "add a new optional property beside the old one, or keep the released version and publish the new shape as the next `version`",
    }
    DefaultChanged {
        id: "default-changed",
        level: Breaking,
        summary: "A stated default changed, so old and new consumers read the same message differently.",
        before: "#[serde(default = \"three\")]\nretries: u8",
        after: "#[serde(default = \"five\")]\nretries: u8",
        safe_way: "keep the default, and have the producer write the new value",
    }
    UniquenessChanged {
        id: "uniqueness-changed",
        level: Breaking,
        summary: "An array began or ceased to forbid duplicates.",
        before: "tags: BTreeSet<String>",
        after: "tags: Vec<String>",
        safe_way: "keep the collection type, or keep the released version and publish the new shape as the next `version`",
    }
    KeysChanged {
        id: "keys-changed",
        level: Breaking,
        summary: "An object was opened or closed, or a map allows other keys.",
        before: "bins: HashMap<String, Bin>",
        after: "bins: HashMap<u32, Bin>",
        safe_way: "keep the released version and publish the new shape as the next `version`",
    }
    ConditionChanged {
        id: "condition-changed",
        level: Breaking,
        summary: "A `not`, `if`, `contains`, dependency or overlap between `oneOf` branches now admits other values.",
        before: "id: i32",
        after: "id: NonZeroI32",
        safe_way: "keep the released version and publish the new shape as the next `version`",
    }
    Undecided {
        id: "undecided",
        level: Undecided,
        summary: "The comparison cannot tell whether a change is safe, and never guesses that it is.",
        before: "#[schemars(regex(pattern = r\"^(a+)\\1$\"))]\ncode: String",
        after: "#[schemars(regex(pattern = \"^(aa)+$\"))]\ncode: String",
        safe_way: "spell the named keyword as it was or more simply; if you are sure that it is safe, waive the finding",
    }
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
        safe_way: "keep the schema file, which `generate` marks as retired",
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
        safe_way: "keep the released version and publish the new shape as the next `version`",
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
        safe_way: "keep the released version and publish the new shape as the next `version`",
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
        level: Housekeeping,
        summary: "A schema file is missing or does not match the code.",
        before: "total: u64",
        after: "total: u64,\nnote: Option<String> // The file does not have it.",
        safe_way: "run `outbox-contracts generate` and commit the result",
    }
    RevisionTooLow {
        id: "revision-too-low",
        level: Housekeeping,
        summary: "A contract changed and its revision did not rise enough: the minor for an addition, the patch for docs.",
        before: "\"revision\": \"1.0.0\"",
        after: "\"revision\": \"1.0.0\" // A property was added.",
        safe_way: "run `outbox-contracts generate` and commit the result",
    }
    ApprovalMissing {
        id: "approval-missing",
        level: Housekeeping,
        summary: "A waived break affects a consumer that has not approved it.",
        before: "// billing reads /total.",
        after: "// /total changes under a waiver that billing has not approved.",
        safe_way: "get the approval of the consumer's owner and record it as the finding says",
    }
    WaiverExpired {
        id: "waiver-expired",
        level: Housekeeping,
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
    ConsumerUnknownEvent {
        id: "consumer-unknown-event",
        level: Housekeeping,
        summary: "A consumer's manifest names an event that is not published.",
        before: "// The manifest reads OrderPlaced.",
        after: "// The manifest reads OrderPlacd.",
        safe_way: "correct the name in the manifest",
    }
    ConsumerUnknownVersion {
        id: "consumer-unknown-version",
        level: Housekeeping,
        summary: "A consumer's manifest names a version that is not published.",
        before: "// The manifest reads version 1.",
        after: "// The manifest reads version 2, which does not exist yet.",
        safe_way: "publish that version first, or correct the manifest",
    }
    ConsumerUnknownField {
        id: "consumer-unknown-field",
        level: Housekeeping,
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
        level: Housekeeping,
        summary: "A consumer's manifest lists an event that is no longer produced.",
        before: "// The manifest reads version 2.",
        after: "// The manifest reads the retired version 1.",
        safe_way: "move the consumer to a live version, and update its manifest",
    }
    EventNotExported {
        id: "event-not-exported",
        level: Housekeeping,
        summary: "The source declares an event that the build did not report, so it would have no contract.",
        before: "struct OrderPlaced { .. }",
        after: "#[cfg(feature = \"orders\")]\nstruct OrderPlaced { .. }",
        safe_way: "enable the feature or move the event, as the finding says",
    }
    EventPerhapsNotExported {
        id: "event-perhaps-not-exported",
        level: Warning,
        summary: "The source may declare an event that the build did not report, for instance inside a macro.",
        before: "struct OrderPlaced { .. }",
        after: "macro_rules! event { .. } // Never called in this build.",
        safe_way: "check that each such event has a schema file, or declare it directly",
    }
    TestDependentShape {
        id: "test-dependent-shape",
        level: Housekeeping,
        summary: "An event's shape depends on `cfg(test)`, so its contract would not describe what production writes.",
        before: "total: u64",
        after: "total: u64,\n#[cfg(test)]\ntrace: String",
        safe_way: "give the event one shape in every build",
    }
    DuplicateEvent {
        id: "duplicate-event",
        level: Housekeeping,
        summary: "Two structs have the same event name and version.",
        before: "#[outbox(name = \"OrderPlaced\", version = 2)]\nstruct OrderPlacedV2 { .. }",
        after: "#[outbox(name = \"OrderPlaced\", version = 1)]\nstruct OrderPlacedV2 { .. }",
        safe_way: "give one of them another `name` or the next `version`",
    }
    NameCollision {
        id: "name-collision",
        level: Housekeeping,
        summary: "Two names differ only in case, so their files would be one file on macOS and Windows.",
        before: "struct OrderPlaced { .. }",
        after: "struct OrderPlaced { .. }\nstruct Orderplaced { .. }",
        safe_way: "rename one of them",
    }
    EnvelopeClash {
        id: "envelope-clash",
        level: Housekeeping,
        summary: "A flattened field is written as `type` or `version`, which the envelope owns.",
        before: "#[serde(flatten)]\naudit: Audit // { actor }",
        after: "#[serde(flatten)]\naudit: Audit // { actor, version }",
        safe_way: "give the field another wire name with `#[serde(rename = \"...\")]`",
    }
    InvalidKey {
        id: "invalid-key",
        level: Housekeeping,
        summary: "The key is not always written as a string or an integer.",
        before: "#[outbox(key)]\norder_id: Uuid",
        after: "#[outbox(key)]\n#[serde(skip)]\norder_id: Uuid",
        safe_way: "mark a field that is always written, as a string or an integer",
    }
    InvalidSequence {
        id: "invalid-sequence",
        level: Housekeeping,
        summary: "The sequence is not always written as an integer.",
        before: "#[outbox(sequence)]\nrevision: u64",
        after: "#[outbox(sequence)]\n#[serde(skip)]\nrevision: u64",
        safe_way: "mark a field that is always written, as an integer",
    }
    InvalidSchema {
        id: "invalid-schema",
        level: Housekeeping,
        summary: "A type produces a schema that no validator can use.",
        before: "#[schemars(regex(pattern = \"^[A-Z]+$\"))]\ncode: String",
        after: "#[schemars(regex(pattern = \"^[A-Z+$\"))]\ncode: String",
        safe_way: "correct the `schemars` attribute or the `JsonSchema` implementation",
    }
    SchemaMismatch {
        id: "schema-mismatch",
        level: Housekeeping,
        summary: "What serde writes does not match the schema.",
        before: "total: u64",
        after: "#[serde(serialize_with = \"as_text\")]\ntotal: u64",
        safe_way: "describe the written type with `#[schemars(with = \"...\")]`",
    }
    UnreadablePayload {
        id: "unreadable-payload",
        level: Housekeeping,
        summary: "An event can be written in a form that its own type cannot read back.",
        before: "tags: Vec<String>",
        after: "#[serde(skip_serializing_if = \"Vec::is_empty\")]\ntags: Vec<String>",
        safe_way: "make reading match writing, here with `#[serde(default)]`",
    }
    UnwritableValue {
        id: "unwritable-value",
        level: Housekeeping,
        summary: "A value of the event's type cannot be serialized at all.",
        before: "#[serde(tag = \"kind\")]\nenum Note { Text { text: String } }",
        after: "#[serde(tag = \"kind\")]\nenum Note { Text(String) }",
        safe_way: "give the variant named fields, or add `content` to the tag",
    }
    LossyDefault {
        id: "lossy-default",
        level: Housekeeping,
        summary: "A value is left out when it is written, and reads back as another value.",
        before: "#[serde(default, skip_serializing_if = \"is_zero\")]\nretries: u8",
        after: "#[serde(default = \"three\", skip_serializing_if = \"is_zero\")]\nretries: u8",
        safe_way: "skip a field only when it equals its default",
    }
    UnstableSchema {
        id: "unstable-schema",
        level: Housekeeping,
        summary: "The schema differs from one run to the next.",
        before: "placed_at: DateTime<Utc>",
        after: "#[serde(default = \"Utc::now\")]\nplaced_at: DateTime<Utc>",
        safe_way: "use a constant default, or an `Option`",
    }
    UnenforcedLimit {
        id: "unenforced-limit",
        level: Warning,
        summary: "The schema states a limit that serde does not enforce, so a producer can write what its own contract rejects.",
        before: "percent: u8",
        after: "#[schemars(range(max = 100))]\npercent: u8",
        safe_way: "use a type that checks the limit when it is built",
    }
    UndeclaredField {
        id: "undeclared-field",
        level: Warning,
        summary: "A property is written that the schema does not declare.",
        before: "struct Parcel { grams: u32 }",
        after: "#[serde(tag = \"kind\")]\nstruct Parcel { grams: u32 }",
        safe_way: "make it an ordinary field, so that changes to it are checked",
    }
    UnknownDefault {
        id: "unknown-default",
        level: Warning,
        summary: "The default of a field could not be learnt, so a change to it would go unnoticed.",
        before: "#[serde(default = \"three\")]\nretries: u8",
        after: "#[serde(default = \"three\", skip_serializing_if = \"is_three\")]\nretries: u8",
        safe_way: "always write the field, or state its default in the schema",
    }
    UnverifiedSchema {
        id: "unverified-schema",
        level: Warning,
        summary: "A type refused the sample payloads, so part of its schema was not checked against what it writes.",
        before: "iban: String",
        after: "iban: Iban // Its Deserialize checks the digits.",
        safe_way: "give the type a valid `#[schemars(example = ...)]`",
    }
}
