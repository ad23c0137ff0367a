//! Rewrites the ECMA-262 patterns of JSON Schema for `regex-syntax`.

const SPACES: &str =
    r"\t\n\x0B\f\r \xA0\u{1680}\u{2000}-\u{200A}\u{2028}\u{2029}\u{202F}\u{205F}\u{3000}\u{FEFF}";

/// The pattern in Rust's syntax, and whether it means the same. If not, it matches more: what
/// automata cannot express is left out.
pub(super) fn translate(source: &str) -> (String, bool) {
    let mut out = String::new();
    let mut exact = true;
    let mut in_class = false;
    // For each open group, where it starts in `out` if it is a look-around.
    let mut groups = Vec::new();
    let mut rest = source;
    while let Some(character) = take(&mut rest) {
        match character {
            '\\' => exact &= escape(&mut rest, in_class, &mut out),
            ']' if in_class => {
                in_class = false;
                out.push(']');
            }
            // These start nested classes and set operations in Rust alone.
            '[' | '&' | '~' if in_class => out.extend(['\\', character]),
            '-' if in_class && out.ends_with('-') && !out.ends_with(r"\-") => out.push_str(r"\-"),
            _ if in_class => out.push(character),
            '[' if skip(&mut rest, "^]") => out.push_str("(?s:.)"),
            '[' => {
                in_class = true;
                out.push('[');
            }
            '(' => {
                let looks = ["?=", "?!", "?<=", "?<!"].iter().any(|mark| rest.starts_with(mark));
                groups.push(looks.then_some(out.len()));
                out.push('(');
            }
            ')' => match groups.pop().flatten() {
                Some(start) => {
                    exact = false;
                    out.replace_range(start.., "(?:)");
                }
                None => out.push(')'),
            },
            '{' if !rest.starts_with(|next: char| next.is_ascii_digit()) => out.push_str(r"\{"),
            _ => out.push(character),
        }
    }
    (out, exact)
}

/// Translates what follows a backslash, and says whether that was exact.
fn escape(rest: &mut &str, in_class: bool, out: &mut String) -> bool {
    let Some(character) = take(rest) else {
        out.push('\\');
        return true;
    };
    let set = match character.to_ascii_lowercase() {
        'd' => "0-9",
        'w' => "0-9A-Za-z_",
        's' => SPACES,
        _ => "",
    };
    match character {
        _ if !set.is_empty() => {
            out.extend(["[", if character.is_uppercase() { "^" } else { "" }, set, "]"]);
            if in_class && skip(rest, "-") {
                out.push_str(r"\-");
            }
        }
        'b' if in_class => out.push_str(r"\x08"),
        'b' => out.push_str(r"(?-u:\b)"),
        'B' => out.push_str(r"(?-u:\B)"),
        '0' => out.push_str(r"\x00"),
        '1'..='9' if !in_class => {
            out.push_str("(?s:.*)");
            return false;
        }
        // In Rust these two are word boundaries.
        '<' | '>' => out.push(character),
        'p' | 'P' | 'u' | 'x' if skip(rest, "{") => out.extend(['\\', character, '{']),
        _ => out.extend(['\\', character]),
    }
    true
}

fn take(rest: &mut &str) -> Option<char> {
    let character = rest.chars().next()?;
    *rest = &rest[character.len_utf8()..];
    Some(character)
}

fn skip(rest: &mut &str, prefix: &str) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
}
