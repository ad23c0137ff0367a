//! Building set-up SQL in which users' names stay text, and which can be run at every deployment.

use crate::Table;
use crate::table::companion;

/// Makes any text safe to use as one identifier.
pub fn quote_identifier(identifier: &str) -> String {
    format!("\"{}\"", identifier.replace('"', "\"\""))
}

/// A string that reads the same whatever `standard_conforming_strings` is.
pub fn literal(text: &str) -> String {
    let prefix = if text.contains('\\') { "E" } else { "" };
    format!("{prefix}'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

/// A `DO` block, quoted with a tag that no name in it can close.
pub fn do_block(body: &str) -> String {
    let mut tag = "$do$".to_owned();
    while body.contains(&tag) {
        tag.insert(1, '_');
    }
    format!("DO {tag} BEGIN\n{body}\nEND {tag};")
}

/// Creates the index `<stem>_<suffix>` unless it exists. `kind` is `INDEX` or `UNIQUE INDEX`.
///
/// `CREATE INDEX IF NOT EXISTS` would wait for the table's writers even with nothing to do, and
/// hold up every later writer meanwhile.
pub fn create_index(kind: &str, stem: &Table, suffix: &'static str, on: &str) -> String {
    let index = companion(stem, suffix);
    do_block(&format!(
        "    IF to_regclass({}) IS NULL THEN
        CREATE {kind} {} ON {on};
    END IF;",
        literal(&index.to_string()),
        quote_identifier(index.name()),
    ))
}
