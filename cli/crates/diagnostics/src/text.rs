//! Users' text in a message: made safe to show, and corrected where it is misspelt.

use std::borrow::Cow;
use std::fmt::Write;

/// One line of plain text. What a terminal would obey, or XML refuse, is written as JSON writes
/// it, so a payload stays the same payload.
pub fn printable(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for letter in text.chars() {
        let is_special = matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}');
        if letter.is_control() || is_special {
            let _ = write!(line, "\\u{:04x}", u32::from(letter));
        } else {
            line.push(letter);
        }
    }
    line
}

/// `text` cut down for a message, if it has more than `room` characters.
pub fn shortened(text: &str, room: usize) -> Cow<'_, str> {
    text.char_indices()
        .nth(room)
        .map_or(text.into(), |(end, _)| format!("{}…", &text[..end]).into())
}

/// The first `room` of `items`, and then "and 3 more" for the rest.
pub fn abridged(items: impl IntoIterator<Item = String>, room: usize) -> Vec<String> {
    let mut items = Vec::from_iter(items);
    if items.len() > room {
        let rest = items.split_off(room).len();
        items.push(format!("and {rest} more"));
    }
    items
}

/// The candidate that `typed` most likely means: one that differs from it in case, in a third of
/// its letters at most, or in an ending such as `_id`.
pub fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const MIN_PREFIX: usize = 4;
    let typed = typed.to_lowercase();
    let typed_length = typed.chars().count();
    let mut best: Option<(usize, &str)> = None;
    for candidate in candidates {
        let name = candidate.to_lowercase();
        let length = name.chars().count();
        let (shorter, longer) = (length.min(typed_length), length.max(typed_length));
        // This also bounds the work on a very long input.
        if longer > shorter * 2 + 1 {
            continue;
        }
        let distance = strsim::osa_distance(&typed, &name);
        let is_slip = distance <= (longer / 3).max(1) && distance < length;
        let is_prefix =
            shorter >= MIN_PREFIX && (name.starts_with(&typed) || typed.starts_with(&name));
        if (is_slip || is_prefix) && best.is_none_or(|(least, _)| distance < least) {
            best = Some((distance, candidate));
        }
    }
    best.map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::closest;

    #[test]
    fn a_slip_is_corrected_and_another_word_is_not() {
        let names = ["table", "zip", "totalCents", "description", "x"];
        for (typed, meant) in [
            ("tabel", Some("table")),
            ("TABLE", Some("table")),
            ("zpi", Some("zip")),
            ("total_cents", Some("totalCents")),
            ("total", Some("totalCents")),
            ("discriminator", None),
            ("y", None),
            ("", None),
        ] {
            assert_eq!(closest(typed, names), meant, "{typed}");
        }
    }
}
