//! What the choice of a baseline depends on.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use outbox_store::contract::{Contract, Id};

pub struct Request<'a> {
    pub schemas: &'a Path,
    pub workspace: &'a Path,
    pub settings_file: Option<&'a Path>,
    pub against: Option<&'a str>,
    pub default_branch: Option<&'a str>,
    /// The events in the code.
    pub declared: BTreeSet<Id>,
    /// Whether `generate` would leave these contracts as they are.
    pub are_current: &'a dyn Fn(&BTreeMap<Id, Contract>) -> bool,
    /// Whether an edit of this file can change the events.
    pub is_input: &'a dyn Fn(&Path) -> bool,
    /// On the default branch, take its last commit, and not the state before the change.
    pub takes_default_branch_as_it_is: bool,
}
