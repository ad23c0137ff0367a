//! A Kafka record as the inbox sees it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rdkafka::Message as _;
use rdkafka::message::{BorrowedHeaders, BorrowedMessage, Header, Headers as _};
use uuid::Uuid;

use crate::Headers;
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
        let headers = record.headers().map(readable).unwrap_or_default();
        let id = headers.iter().find_map(event_id);
        let mut message = Message::new(id, record.payload().unwrap_or_default())
            .with_topic(topic)
            .with_origin(&format!("{topic}[{number}]@{offset}"));
        message.key = record.key().map(<[u8]>::to_vec);
        let others = headers.iter().filter(|header| header.key != "id");
        message.headers = Headers::from_wire(others.map(|header| (header.key, header.value)));
        Self { partition: Partition { topic: topic.to_owned(), number }, offset, message }
    }
}

fn readable(headers: &BorrowedHeaders) -> Vec<Header<'_, &[u8]>> {
    // rdkafka panics on a name that is not UTF-8, which would stop every restart here too.
    let get = |index| catch_unwind(AssertUnwindSafe(|| headers.try_get(index))).ok().flatten();
    (0..headers.count()).filter_map(get).collect()
}

fn event_id(header: &Header<'_, &[u8]>) -> Option<Uuid> {
    let text = str::from_utf8(header.value.filter(|_| header.key == "id")?).ok()?;
    // Kafka Connect's `JsonConverter` quotes header values.
    Uuid::try_parse(text.trim_matches('"')).ok()
}
