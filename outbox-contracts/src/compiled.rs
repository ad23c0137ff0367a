//! The declaration that was compiled into the program, and the one that lies beside it.
//!
//! A build cannot know of a file that is created later, or that lies beside another crate. So the
//! program looks once, where it runs, and refuses to write to a table that such a file contradicts.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{env, fs};

use outbox_declaration::file;

use crate::Declaration;

/// The [`Declaration`] of the `outbox.toml` in this crate's folder or above it, compiled in.
///
/// Give it to a relay or a dispatcher, or to [`Outbox::from`](crate::Outbox) for events of another
/// crate. With no such file, it does not compile.
#[macro_export]
macro_rules! declaration {
    () => {
        $crate::__private::declaration($crate::__private::declaration_text!())
    };
}

/// The text that the derive gave an event, or `None` if its crate found no file.
pub type Text = Option<&'static str>;

/// Each text that has been read and found uncontradicted.
static USED: Mutex<Vec<(Text, Declaration)>> = Mutex::new(Vec::new());

/// Reads text that the derive wrote.
#[must_use]
pub fn declaration(text: &'static str) -> Declaration {
    text.parse().expect("the derive has read this text with the same code")
}

/// The declaration of an event, or how a file contradicts it.
pub fn of_event(text: Text) -> Result<Declaration, String> {
    let mut used = USED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, known)) = used.iter().find(|(known, _)| *known == text) {
        return Ok(known.clone());
    }
    let compiled = text.map(declaration).unwrap_or_default();
    for folder in running_folders() {
        let mut files = files_above(&folder);
        let Some((file, nearest)) = files.next() else { continue };
        // A crate whose own file names a table elsewhere chose that table. It is a mistake only if
        // the crate named none, or if its file is above this nearer one.
        let is_default = text.is_none_or(str::is_empty);
        let is_hidden = files.any(|(_, higher)| higher.outbox == compiled.outbox);
        let file = file.display();
        if nearest.outbox != compiled.outbox && (is_default || is_hidden) {
            let (declared, compiled) = (nearest.outbox, compiled.outbox);
            return Err(format!("was compiled for {compiled}, but {file} declares {declared}"));
        }
        // Without these two, enqueue would succeed and do less. Without any other, it fails.
        if text.is_none() && (nearest.lock_aggregates || nearest.cloud_events_source.is_some()) {
            return Err(format!("was compiled without the settings in {file}"));
        }
    }
    used.push((text, compiled.clone()));
    Ok(compiled)
}

/// The file beside the running program, for code that has no event to ask.
pub fn beside_program() -> Option<Declaration> {
    running_folders().find_map(|folder| files_above(&folder).next()).map(|(_, found)| found)
}

/// A file's declaration that this program has enqueued with.
pub fn used() -> Option<Declaration> {
    let used = USED.lock().unwrap_or_else(PoisonError::into_inner);
    used.iter().find(|(text, _)| text.is_some()).map(|(_, known)| known.clone())
}

/// The package that Cargo is running, if any, and the current folder.
fn running_folders() -> impl Iterator<Item = PathBuf> {
    env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from).into_iter().chain(env::current_dir())
}

/// A program needs no file to run, so one that cannot be read is passed over.
fn files_above(folder: &Path) -> impl Iterator<Item = (PathBuf, Declaration)> {
    let read = |path: &Path| fs::read_to_string(path).ok()?.parse().ok();
    file::at_or_above(folder).filter_map(move |path| read(&path).map(|it| (path, it)))
}
