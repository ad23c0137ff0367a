//! Creating an index in SQL that is run again at every deployment.

use crate::Table;
use crate::table::{companion, quote_identifier};

/// Creates the index `<stem>_<suffix>` unless it exists. `kind` is `INDEX` or `UNIQUE INDEX`.
///
/// `CREATE INDEX IF NOT EXISTS` would wait for the table's writers even with nothing to do, and
/// hold up every later writer meanwhile.
pub fn create_index(kind: &str, stem: &Table, suffix: &'static str, on: &str) -> String {
    let index = companion(stem, suffix);
    let text = index.to_string().replace('\\', "\\\\").replace('\'', "''");
    let body = format!(
        "    IF to_regclass(E'{text}') IS NULL THEN
        CREATE {kind} {} ON {on};
    END IF;",
        quote_identifier(index.name()),
    );
    let mut tag = "$do$".to_owned();
    while body.contains(&tag) {
        tag.insert(1, '_');
    }
    format!("DO {tag} BEGIN\n{body}\nEND {tag};")
}
