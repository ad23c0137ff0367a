//! Registering contracts. Our comparison judges each change, and then the registry does, under
//! whatever compatibility setting its administrator chose.

use std::fmt::{self, Display, Formatter};

use anyhow::{Context, Result};
use outbox_compare::{Mode, Options, Schema, compare};
use outbox_contracts::Topics;
use outbox_diagnostics::printable;
use outbox_store::contract::Contract;
use serde::Serialize;

use super::client::{Registered, Registry};
use super::{subject, title};
use crate::text;

pub struct PublishOptions<'a> {
    pub topics: &'a Topics,
    pub base_url: Option<&'a str>,
    pub mode: Mode,
    pub allow_breaking: bool,
    /// Sets a subject's compatibility to `NONE` if the registry refuses its update.
    pub turn_off_compatibility: bool,
    pub dry_run: bool,
}

/// What was done, or would be.
#[derive(Debug, Serialize)]
pub struct Published {
    dry_run: bool,
    #[serde(skip)]
    has_changed: bool,
    subjects: Vec<Subject>,
}

#[derive(Debug, Serialize)]
struct Subject {
    subject: String,
    name: String,
    version: u32,
    semver: String,
    action: Action,
    /// Null unless the registry holds this revision.
    schema_id: Option<u32>,
    /// Why it was refused or skipped, or what else was changed.
    reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Create,
    Update,
    Unchanged,
    /// The registry has a later revision, as when an old job is run again.
    Skip,
    Refuse,
}

impl Published {
    pub fn has_refusals(&self) -> bool {
        self.subjects.iter().any(|subject| subject.action == Action::Refuse)
    }
}

/// Registers every contract that the registry lacks, or none if our comparison refuses any.
pub async fn publish(
    registry: &Registry,
    contracts: &[Contract],
    options: &PublishOptions<'_>,
) -> Result<Published> {
    let mut contracts = contracts.to_vec();
    let mut subjects = Vec::new();
    for contract in &mut contracts {
        contract.schema["title"] = title(&contract.id()).into();
        let topic = options.topics.of(&contract.meta.aggregate, &contract.event_type());
        let subject = subject(&topic, &contract.id());
        let latest = registry.revision(&subject, "latest", &contract.id()).await?;
        let (action, reason) = match &latest {
            Some(latest) => judge(latest, contract, options)
                .with_context(|| format!("cannot compare {subject} with the registry's"))?,
            None => (Action::Create, None),
        };
        subjects.push(Subject {
            subject,
            name: contract.name.clone(),
            version: contract.version,
            semver: contract.meta.semver.to_string(),
            action,
            schema_id: latest.filter(|_| action == Action::Unchanged).map(|it| it.schema_id),
            reason,
        });
    }
    let mut published = Published { dry_run: options.dry_run, has_changed: false, subjects };
    if options.dry_run || published.has_refusals() {
        return Ok(published);
    }
    for (entry, contract) in published.subjects.iter_mut().zip(&contracts) {
        if matches!(entry.action, Action::Create | Action::Update) {
            register(registry, entry, &contract.render(options.base_url), options).await?;
            published.has_changed |= entry.schema_id.is_some();
        }
    }
    Ok(published)
}

async fn register(
    registry: &Registry,
    entry: &mut Subject,
    schema: &str,
    options: &PublishOptions<'_>,
) -> Result<()> {
    match registry.register(&entry.subject, schema).await {
        Ok(schema_id) => entry.schema_id = Some(schema_id),
        Err(error) if entry.action == Action::Create || !registry.is_incompatible(&error) => {
            return Err(error);
        }
        Err(_) if options.turn_off_compatibility => {
            registry.turn_off_compatibility(&entry.subject).await?;
            entry.reason = Some("its compatibility is now NONE".to_owned());
            let registered = registry.register(&entry.subject, schema).await;
            let note = || format!("the compatibility of {} is now NONE", entry.subject);
            entry.schema_id = Some(registered.with_context(note)?);
        }
        Err(error) => {
            entry.action = Action::Refuse;
            entry.reason = Some(format!(
                "{error}; if its compatibility setting is the cause, ask its administrator for \
                 NONE or for `compatibilityPolicy: LENIENT`, or pass --turn-off-compatibility"
            ));
        }
    }
    Ok(())
}

fn judge(
    latest: &Registered,
    new: &Contract,
    options: &PublishOptions<'_>,
) -> Result<(Action, Option<String>)> {
    let Some(old) = &latest.contract else {
        let reason = "its latest schema is not a contract; delete the subject, or rename the topic";
        return Ok((Action::Refuse, Some(reason.to_owned())));
    };
    if old == new {
        return Ok((Action::Unchanged, None));
    }
    if old.meta.semver > new.meta.semver {
        return Ok((Action::Skip, Some(format!("the registry has {}", old.meta.semver))));
    }
    let schemas = (Schema::new(old.schema.clone())?, Schema::new(new.schema.clone())?);
    let comparison =
        compare(&schemas.0, &schemas.1, &Options { mode: options.mode, examples: false })?;
    let broken = comparison.findings.iter().find(|finding| !finding.verdict.is_compatible());
    Ok(match broken.filter(|_| !options.allow_breaking) {
        Some(finding) => {
            let way_out = "if that break was waived, pass --allow-breaking";
            (Action::Refuse, Some(format!("{}; {way_out}", finding.message)))
        }
        None => (Action::Update, None),
    })
}

impl Display for Published {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let rows = self.subjects.iter().map(|entry| {
            [
                format!("{:?}", entry.action).to_lowercase(),
                entry.subject.clone(),
                entry.semver.clone(),
                entry.schema_id.map_or("-".to_owned(), |id| id.to_string()),
            ]
        });
        formatter.write_str(&text::table(["ACTION", "SUBJECT", "REVISION", "ID"], rows))?;
        for entry in &self.subjects {
            if let Some(reason) = &entry.reason {
                writeln!(formatter, "{}: {}", entry.subject, printable(reason))?;
            }
        }
        if !self.has_changed && (self.dry_run || self.has_refusals()) {
            writeln!(formatter, "Nothing was changed.")?;
        }
        Ok(())
    }
}
