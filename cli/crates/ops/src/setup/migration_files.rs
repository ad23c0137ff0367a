//! The set-up SQL as sqlx migrations.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::sql::Part;

/// Versions below this are counted (`0007`), and the rest are times (`20260131120000`).
const FIRST_TIMESTAMP: u64 = 1_000_000_000;

pub enum Migration {
    /// This file already holds the part.
    Present(PathBuf),
    /// This file is to be created.
    New(PathBuf, String),
}

struct Existing {
    version: u64,
    digits: usize,
    description: String,
    path: PathBuf,
}

/// Finds each part its file. sqlx refuses a migration that has changed, so a part that differs
/// from its latest file gets a new one, numbered as the folder's others are.
pub fn migration_files(
    folder: &Path,
    parts: Vec<Part>,
    read_text: impl Fn(&Path) -> Result<String>,
) -> Result<Vec<Migration>> {
    let existing = list(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let now: u64 = chrono::Utc::now().format("%Y%m%d%H%M%S").to_string().parse()?;
    let (mut version, digits) = match existing.last() {
        Some(last) if last.version < FIRST_TIMESTAMP => (last.version + 1, last.digits),
        Some(last) => (now.max(last.version + 1), 0),
        None => (now, 0),
    };
    let mut migrations = Vec::new();
    for Part { name, sql } in parts {
        match existing.iter().rfind(|file| file.description == name) {
            Some(file) if read_text(&file.path)?.split_whitespace().eq(sql.split_whitespace()) => {
                migrations.push(Migration::Present(file.path.clone()));
            }
            _ => {
                let path = folder.join(format!("{version:0digits$}_{name}.sql"));
                migrations.push(Migration::New(path, sql));
                version += 1;
            }
        }
    }
    Ok(migrations)
}

/// The folder's migrations, oldest first.
fn list(folder: &Path) -> io::Result<Vec<Existing>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut existing = Vec::new();
    for entry in entries {
        existing.extend(parse(&entry?.path()));
    }
    existing.sort_by_key(|file| file.version);
    Ok(existing)
}

fn parse(path: &Path) -> Option<Existing> {
    let (version, rest) = path.file_name()?.to_str()?.strip_suffix(".sql")?.split_once('_')?;
    Some(Existing {
        version: version.parse::<i64>().ok()?.try_into().ok()?,
        digits: version.len(),
        description: rest.strip_suffix(".up").unwrap_or(rest).to_owned(),
        path: path.to_owned(),
    })
}
