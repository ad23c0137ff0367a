//! How an event's id, type, key, topic and headers travel on NATS, RabbitMQ, Redis and SQS.
//!
//! Each is a named field of text. Whatever a broker cannot carry as such goes into one more field,
//! as JSON in ASCII, so that nothing is lost.

use std::collections::BTreeMap;

use uuid::Uuid;

use crate::Headers;
use crate::inbox;
#[cfg(feature = "relay")]
use crate::inbox::TYPE_HEADER;

const ID: &str = "id";
const KEY: &str = "outbox-key";
const TOPIC: &str = "outbox-topic";
const PACKED: &str = "outbox-packed";
/// Says `base64` for a payload that SQS cannot carry as it is.
#[cfg(any(feature = "sqs", feature = "relay"))]
pub const ENCODING: &str = "outbox-encoding";
/// The field of a Redis entry that holds the payload.
#[cfg(feature = "redis")]
pub const PAYLOAD: &str = "payload";

#[cfg(feature = "relay")]
pub use self::write::*;

/// The message that these fields and this payload were made from.
pub fn read<'a>(
    fields: impl IntoIterator<Item = (&'a str, &'a [u8])>,
    payload: impl Into<Vec<u8>>,
) -> inbox::Message {
    let mut headers = Headers::from_wire(fields.into_iter().map(|(name, it)| (name, Some(it))));
    let unpack = |json| serde_json::from_str::<BTreeMap<String, String>>(json).ok();
    if let Some(packed) = headers.get(PACKED).and_then(unpack) {
        headers.remove(PACKED);
        headers.extend(packed);
    }
    let id = headers.remove(ID).and_then(|id| Uuid::try_parse(&id).ok());
    let mut message = inbox::Message::new(id, payload);
    if let Some(key) = headers.remove(KEY) {
        message = message.with_key(key);
    }
    if let Some(topic) = headers.remove(TOPIC) {
        message = message.with_topic(&topic);
    }
    message.with_headers(&headers)
}

#[cfg(feature = "relay")]
mod write {
    use std::borrow::Cow;
    use std::fmt::Write;

    use super::{ENCODING, ID, KEY, PACKED, TOPIC, TYPE_HEADER};
    use crate::relay::Message;

    pub type Field<'a> = (Cow<'a, str>, Cow<'a, str>);

    /// An event's fields, with those that matter most first.
    pub fn of(message: &Message) -> Vec<Field<'_>> {
        let mut fields: Vec<Field<'_>> = vec![
            (ID.into(), message.id().to_string().into()),
            (TYPE_HEADER.into(), message.event_type().into()),
            (KEY.into(), message.key().into()),
            (TOPIC.into(), message.topic().into()),
        ];
        let headers = message.broker_headers(&[ID, TYPE_HEADER, KEY, TOPIC, PACKED, ENCODING]);
        fields.extend(headers.filter_map(|(name, value)| Some((name, value?.into()))));
        fields
    }

    /// At most `most` fields, each of which `fits`. The last one holds the others.
    pub fn pack(
        fields: Vec<Field<'_>>,
        most: usize,
        fits: impl Fn(&str, &str) -> bool,
    ) -> Vec<Field<'_>> {
        if fields.len() <= most && fields.iter().all(|(name, value)| fits(name, value)) {
            return fields;
        }
        let (mut kept, mut packed) = (Vec::new(), serde_json::Map::new());
        for (name, value) in fields {
            if kept.len() + 1 < most && fits(&name, &value) {
                kept.push((name, value));
            } else {
                packed.insert(name.into_owned(), value.into());
            }
        }
        let mut ascii = String::new();
        for unit in serde_json::Value::Object(packed).to_string().encode_utf16() {
            match u8::try_from(unit) {
                Ok(byte @ b' '..=b'~') => ascii.push(byte.into()),
                _ => _ = write!(ascii, "\\u{unit:04x}"),
            }
        }
        kept.push((PACKED.into(), ascii.into()));
        kept
    }
}

#[cfg(all(test, feature = "relay"))]
mod tests {
    use super::*;
    use crate::relay::Message;

    #[test]
    fn a_taken_name_is_changed_and_an_absent_content_type_is_filled() {
        let event = r#"{"specversion": "1.0", "id": "1", "source": "/", "type": "Paid"}"#;
        let message = Message::new(Uuid::nil(), "order", "1", "Paid", event)
            .with_header("Content-Type", None)
            .with_header("ID", Some("theirs".to_owned()));
        let expected = [
            ("original-ID".into(), Some("theirs")),
            ("content-type".into(), Some("application/cloudevents+json")),
        ];
        assert_eq!(message.broker_headers(&[ID]).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn whatever_is_packed_is_read_back() {
        let mut random = fastrand::Rng::with_seed(24);
        let mut text = || -> String {
            let alphabet = ['a', 'b', ' ', '"', '\\', '\n', '\u{7f}', 'é', '\u{ffff}', '😀'];
            (0..random.usize(..6)).filter_map(|_| random.choice(alphabet)).collect()
        };
        for round in 0..2000 {
            let mut sent = Message::new(Uuid::now_v7(), &text(), &text(), &text(), "{}");
            let mut expected = Headers::new().with(TYPE_HEADER, sent.event_type());
            for number in 0..round % 14 {
                let (name, value) = (format!("{}{number}", text()), text());
                expected.insert(&name, &value);
                sent = sent.with_header(name, Some(value));
            }
            let most = 1 + round % 12;
            let fits = |name: &str, value: &str| name.is_ascii() && value.is_ascii();
            let fields = pack(of(&sent), most, fits);
            assert!(fields.len() <= most && fields.iter().all(|(name, it)| fits(name, it)));

            let read = read(fields.iter().map(|(name, it)| (&**name, it.as_bytes())), "{}");
            assert_eq!((read.id(), read.topic()), (Some(sent.id()), Some(sent.topic())));
            assert_eq!((read.key(), read.headers()), (Some(sent.key().as_bytes()), &expected));
        }
    }
}
