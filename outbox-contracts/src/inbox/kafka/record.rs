//! A Kafka record as the inbox sees it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rdkafka::Message as _;
use rdkafka::message::{BorrowedHeaders, BorrowedMessage, Headers};
use uuid::Uuid;

use crate::inbox::Message;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Partition {
    pub topic: String,
    pub number: i32,
}

pub struct Record {
    pub partition: Partition,
    pub offset: i64,
    pub message: Message,
}

impl From<BorrowedMessage<'_>> for Record {
    fn from(record: BorrowedMessage<'_>) -> Self {
        let (topic, number, offset) = (record.topic(), record.partition(), record.offset());
        let id = record.headers().and_then(event_id);
        let mut message = Message::new(id, record.payload().unwrap_or_default())
            .with_topic(topic)
            .with_origin(&format!("{topic}[{number}]@{offset}"));
        message.key = record.key().map(<[u8]>::to_vec);
        Self { partition: Partition { topic: topic.to_owned(), number }, offset, message }
    }
}

/// The first `id` header that holds a UUID. Other headers may be null or binary.
fn event_id(headers: &BorrowedHeaders) -> Option<Uuid> {
    (0..headers.count()).find_map(|index| {
        // rdkafka panics on a name that is not UTF-8, which would stop every restart here too.
        let header = catch_unwind(AssertUnwindSafe(|| headers.try_get(index))).ok()??;
        let text = str::from_utf8(header.value.filter(|_| header.key == "id")?).ok()?;
        // Kafka Connect's `JsonConverter` quotes header values.
        Uuid::try_parse(text.trim_matches('"')).ok()
    })
}
