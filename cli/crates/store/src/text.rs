//! Users' text, made safe to show.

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
