//! Damaged payloads against the decoder. `OUTBOX_FUZZ_ITERATIONS` sets how many.

use outbox_contracts::OutboxEvent;
use serde_json::Value;

use crate::event;

event! { struct Noted { #[outbox(key)] id: String, note: Option<Value>, #[serde(default)] n: f64 } }

const SOUND: &str = r#"{"type":"Noted","version":1,"id":"é\n","note":[{"a":-1.5e3},null],"n":2}"#;
const PIECES: [&str; 16] = [
    "\"",
    "\\",
    "{",
    "}",
    "[",
    "]",
    ",",
    ":",
    "0",
    "-",
    "e999",
    "\\u0000",
    "\\ud800",
    "null",
    "\"type\":1,",
    "\u{feff}",
];

#[test]
fn the_decoder_accepts_only_what_a_plain_json_reader_agrees_with() {
    let inputs =
        std::env::var("OUTBOX_FUZZ_ITERATIONS").map_or(20_000, |count| count.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..inputs {
        let mut payload = SOUND.as_bytes().to_vec();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..payload.len());
            match random.u8(..3) {
                0 => payload[at] = random.u8(..),
                1 => drop(payload.remove(at)),
                _ => drop(payload.splice(at..at, random.choice(PIECES).unwrap().bytes())),
            }
        }
        let Ok(event) = Noted::decode(&payload) else { continue };
        accepted += 1;
        let plain: Noted = serde_json::from_slice(&payload).unwrap();
        assert_eq!(event, plain);
        if let Ok(encoded) = event.encode() {
            assert_eq!(Noted::decode(encoded.payload()).unwrap(), event);
        }
    }
    assert!(accepted > inputs / 100, "only {accepted} inputs got past the envelope");
}

#[test]
fn endless_nesting_is_an_error_and_not_a_stack_overflow() {
    let (open, close) = ("[".repeat(100_000), "]".repeat(100_000));
    let payload = format!(r#"{{"type":"Noted","version":1,"id":"1","note":{open}{close}}}"#);
    assert!(Noted::decode(payload).unwrap_err().to_string().contains("recursion limit"));
}
