//! Writes Rust types for published contracts, with typify.
//!
//! Internal to the `outbox-contracts` command. Its API can change in any release.

mod event;
mod items;
mod names;
mod shapes;
pub mod source;
mod spelling;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use heck::ToSnakeCase;
use outbox_store::contract::Contract;

/// The first line of the module. No file without it is replaced.
const MARK: &str = "// Written by `outbox-contracts types`. Do not edit.";
/// The lines are short, so that rustfmt leaves them alone.
const ALLOW: &str = "#![allow(warnings, unused, missing_docs)]
#![allow(clippy::all, clippy::nursery)]
#![allow(clippy::pedantic, clippy::restriction)]";

/// The text of one module, with a module inside for each contract.
pub fn module(contracts: &[Contract]) -> Result<String> {
    let mut text = format!("{MARK}\n{ALLOW}\n");
    let mut modules = BTreeMap::new();
    for contract in contracts {
        let id = contract.id();
        let name = names::type_name(&format!("{} v{}", id.name, id.version));
        let module = name.to_snake_case();
        if let Some(other) = modules.insert(module.clone(), contract.id()) {
            bail!("{other} and {id} would have one name in Rust; the producer must rename one");
        }
        let items = spelling::definitions(contract, &name).and_then(items::generate);
        let items = items.with_context(|| format!("cannot make types for {id}"))?;
        let event = event::declaration(contract, contracts, &name);
        // Formatting the file would make `--check` fail.
        text += &format!("\n#[rustfmt::skip]\npub use self::{module}::{name};\n");
        text += &format!("/// {}, in revision {}.\n", id.name, contract.meta.semver);
        text += &format!("#[rustfmt::skip]\npub mod {module} {{\n");
        text.extend(event.lines().chain(items.lines()).map(|line| format!("    {line}\n")));
        text += "}\n";
    }
    Ok(text)
}

/// Whether the file at `path` has this text. Fails if the file is someone else's.
pub fn is_current(path: &Path, text: &str) -> Result<bool> {
    if path.symlink_metadata().is_err() {
        return Ok(false);
    }
    let shown = path.display();
    let found = std::fs::read(path).with_context(|| format!("cannot read {shown}"))?;
    let found = String::from_utf8_lossy(&found);
    let found = found.trim_start_matches('\u{feff}');
    ensure!(
        found.starts_with(MARK),
        "{shown} was not written by `types`; move it away, or choose another --out"
    );
    // A checkout may change the ends of lines.
    Ok(found.lines().eq(text.lines()))
}
