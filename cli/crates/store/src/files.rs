//! Reading and replacing files, the same way everywhere.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tempfile::NamedTempFile;

/// The largest schema, config or manifest that is read.
pub const MAX_FILE_BYTES: u64 = outbox_compare::limits::MAX_BYTES as u64;

/// Reads a UTF-8 file, without its byte order mark.
pub fn read_text(path: &Path) -> Result<String> {
    let read = File::open(path).map_err(Into::into).and_then(text);
    read.with_context(|| format!("cannot read {}", path.display()))
}

/// Reads UTF-8 text, without its byte order mark.
pub fn text(input: impl Read) -> Result<String> {
    // One byte more than a file may have shows that it is too large.
    let mut bytes = Vec::new();
    input.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        bail!("it is over the file size limit of {} MiB", MAX_FILE_BYTES >> 20);
    }
    let text = String::from_utf8(bytes).context("it is not UTF-8; save it as UTF-8")?;
    Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
}

/// Replaces the file in one step, so that a reader sees all of the old or all of the new.
pub fn write_atomically(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    staged(path, contents.as_ref())
        .and_then(|file| file.persist(path).map(drop).map_err(|failure| failure.error))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Creates the file in one step. Returns `false`, and changes nothing, if it exists.
pub fn create_new(path: &Path, contents: impl AsRef<[u8]>) -> Result<bool> {
    let created = staged(path, contents.as_ref())
        .and_then(|file| file.persist_noclobber(path).map_err(|failure| failure.error));
    match created {
        Ok(_) => Ok(true),
        Err(_) if path.symlink_metadata().is_ok() => Ok(false),
        Err(error) => Err(error).with_context(|| format!("cannot write {}", path.display())),
    }
}

/// A hidden file beside `path`, since a rename is atomic only within one file system.
fn staged(path: &Path, contents: &[u8]) -> io::Result<NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let folder = folder.unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    // Opened by hand to get a new file's usual permissions, not a temporary file's.
    let mut file = tempfile::Builder::new()
        .prefix(".outbox-contracts-")
        .suffix(".tmp")
        .make_in(folder, |path| File::create_new(path))?;
    // The file that is replaced may be private, or a script.
    if let Ok(replaced) = fs::metadata(path) {
        file.as_file().set_permissions(replaced.permissions())?;
    }
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    Ok(file)
}

/// `path` without links and `..`, as far as it exists.
pub fn resolved(path: &Path) -> PathBuf {
    let resolve = |base: &Path| {
        let mut real = dunce::canonicalize(base).ok()?;
        real.extend(path.strip_prefix(base).ok()?);
        Some(real)
    };
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.to_owned())
}

/// `path` without `..`, whether or not it exists. Links stay, as they do for Cargo.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part.as_os_str() != ".." || !plain.pop() {
            plain.push(part);
        }
    }
    plain
}
