//! Damaged and absurd schemas end in an answer or an error, and never in a false example.

use fastrand::Rng;
use outbox_compare::{Options, Schema, compare};
use serde_json::Value;

use crate::{assert_examples_are_true, generate, seeds};

const ODD_VALUES: &str = r##"[
    null, -1, 0, 0.1, 1e308, -1e308, 5e-324, 1.7976931348623157e308, 18446744073709551615,
    -9223372036854775808, 1e20, 1e38, 100000, [], {}, [[]], "", "#", "#/allOf/0", "#/%ff", "#x",
    "(", "[", "\\", "a{99999}", "(?=a)b", "(a)\\1", "\\p{L}+", "\\bé", "uuid", "uint64", "int128",
    "email", "date-time", "uri"
]"##;

const KEYWORDS: &str = "$ref $id $anchor $dynamicRef minimum maximum exclusiveMinimum multipleOf \
    minLength maxLength minItems maxItems minProperties minContains maxContains pattern format \
    default examples enum const type items required oneOf x-extensible-enum";

#[test]
fn any_input_ends_in_an_answer_or_an_error() {
    let odd_values: Vec<Value> = serde_json::from_str(ODD_VALUES).unwrap();
    let keywords: Vec<_> = KEYWORDS.split(' ').collect();
    let mut compared = 0;
    for seed in seeds(1500) {
        let rng = &mut Rng::with_seed(seed);
        let mut text = generate::document(rng).to_string();
        let mut versions = Vec::new();
        for _ in 0..2 {
            let keyword = generate::pick(rng, &keywords);
            let addition = format!("\"{keyword}\":{},", generate::pick(rng, &odd_values));
            let places: Vec<_> = text.match_indices("{\"").map(|(at, _)| at + 1).collect();
            text.insert_str(generate::pick(rng, &places), &addition);
            versions.push(Schema::parse(&damaged(rng, &text)));
        }
        let [Ok(old), Ok(new)] = &versions[..] else { continue };
        let run = std::panic::AssertUnwindSafe(|| {
            compare(old, new, &Options::default())
                .inspect(|it| assert_examples_are_true(old, new, it))
        });
        let outcome = std::panic::catch_unwind(run);
        compared += u64::from(outcome.unwrap_or_else(|_| panic!("seed {seed}: {text}")).is_ok());
    }
    assert!(compared * 20 >= seeds(1500).count() as u64, "only {compared} pairs were compared");
}

/// The text, now and then with a byte changed.
fn damaged(rng: &mut Rng, text: &str) -> String {
    let mut bytes = text.as_bytes().to_vec();
    if rng.usize(..8) == 0 {
        bytes[rng.usize(..text.len())] = rng.u8(..);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
