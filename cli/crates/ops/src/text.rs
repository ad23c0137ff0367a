//! Figures and tables for people to read.

use std::io::Write;

use chrono::{DateTime, SecondsFormat, Utc};
use outbox_contracts::Table;
use outbox_diagnostics::printable;
use tabwriter::TabWriter;

pub fn table_name(table: &Table) -> String {
    format!("{}.{}", table.schema(), table.name())
}

/// The first three names, and how many more there are.
pub fn some_of(tables: &[Table]) -> String {
    let names = tables.iter().take(3).map(table_name).collect::<Vec<_>>().join(", ");
    match tables.len().saturating_sub(3) {
        0 => names,
        more => format!("{names} and {} more", count(more as i64)),
    }
}

/// Any text as one word of a POSIX shell.
pub fn shell_word(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// The command that runs `sql`.
pub fn psql(sql: &str) -> String {
    format!(r#"psql "$DATABASE_URL" -c {}"#, shell_word(sql))
}

/// `1,234,567`
pub fn count(number: i64) -> String {
    let mut text = number.to_string();
    let first_digit = usize::from(number < 0);
    for place in (first_digit + 1..=text.len().saturating_sub(3)).rev().step_by(3) {
        text.insert(place, ',');
    }
    text
}

/// `1 row`, `2,000 rows`
pub fn count_of(number: i64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

pub fn events(number: i64) -> String {
    count_of(number, "event")
}

/// The two largest units: `0.4s`, `12s`, `5m 3s`, `2h`, `3d 4h`.
pub fn duration(seconds: f64) -> String {
    if seconds > 0.0 && seconds < 9.95 {
        return format!("{seconds:.1}s");
    }
    let whole = seconds.round() as u64;
    let ((large, large_unit), (small, small_unit)) = match whole {
        0..60 => ((whole, 's'), (0, 's')),
        60..3600 => ((whole / 60, 'm'), (whole % 60, 's')),
        3600..86400 => ((whole / 3600, 'h'), (whole % 3600 / 60, 'm')),
        _ => ((whole / 86400, 'd'), (whole % 86400 / 3600, 'h')),
    };
    match small {
        0 => format!("{large}{large_unit}"),
        _ => format!("{large}{large_unit} {small}{small_unit}"),
    }
}

pub fn bytes(bytes: i64) -> String {
    let units = [(1_i64 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
    match units.into_iter().find(|(size, _)| bytes >= *size) {
        Some((size, unit)) => format!("{:.1} {unit}", bytes as f64 / size as f64),
        None => format!("{bytes} bytes"),
    }
}

pub fn time(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// Lines of aligned, printable cells.
pub fn columns<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let shown = |cell: String| printable(&cell.replace('\n', r"\n")).to_string();
    let lines = rows.into_iter().map(|row| row.map(shown).join("\t") + "\n");
    let (mut aligned, text) = (Vec::new(), lines.collect::<String>());
    let mut writer = TabWriter::new(&mut aligned).minwidth(0);
    // Writing to memory cannot fail.
    let _ = writer.write_all(text.as_bytes()).and_then(|()| writer.flush());
    String::from_utf8_lossy(&aligned).lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

/// Columns under their headings.
pub fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    columns(std::iter::once(headings.map(str::to_owned)).chain(rows))
}

/// The line under a list that was cut short.
pub fn rest(total: i64, shown: usize) -> String {
    match total - shown as i64 {
        ..=0 => String::new(),
        more => format!("and {} more; raise --limit to see them\n", count(more)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_cannot_break_or_reorder_its_line() {
        assert_eq!(columns([["é\n\u{202e}\u{2066}".to_owned()]]), "é\\n\\u202e\\u2066\n");
    }

    #[test]
    fn columns_line_up_whatever_their_cells_hold() {
        let rows = [["注文", "a\tb", "1"], ["order", "", ""]].map(|row| row.map(str::to_owned));
        assert_eq!(columns(rows), "注文   a\\u0009b  1\norder\n");
    }

    #[test]
    fn figures_read_well() {
        assert_eq!(
            [0, 999, 1000, -123, -1234567].map(count),
            ["0", "999", "1,000", "-123", "-1,234,567"]
        );
        assert_eq!(
            [0.0, 0.42, 59.7, 303.0, 7200.0, 273_600.0].map(duration),
            ["0s", "0.4s", "1m", "5m 3s", "2h", "3d 4h"]
        );
        assert_eq!([12, 1536, 5 << 30].map(bytes), ["12 bytes", "1.5 KiB", "5.0 GiB"]);
    }
}
