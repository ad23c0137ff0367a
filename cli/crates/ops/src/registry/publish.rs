//! Registering contracts. Our comparison judges each change, since the registries' own rules
//! refuse an optional property that is added to an open object.

use std::fmt::{self, Display, Formatter};

use anyhow::{Context, Result};
use outbox_compare::{Mode, Options, Schema, compare};
use outbox_contracts::Topics;
use outbox_store::contract::Contract;
use serde::Serialize;

use super::client::{Registered, Registry};
use super::subject;
use crate::text;

pub struct PublishOptions<'a> {
    pub topics: &'a Topics,
    pub base_url: Option<&'a str>,
    pub mode: Mode,
    pub allow_breaking: bool,
    pub dry_run: bool,
}

/// What was done, or would be.
#[derive(Debug, Serialize)]
pub struct Published {
    dry_run: bool,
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
    /// Why it was refused or skipped.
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

/// Registers every contract that the registry lacks, or none if any is refused.
pub async fn publish(
    registry: &Registry,
    contracts: &[Contract],
    options: &PublishOptions<'_>,
) -> Result<Published> {
    let mut subjects = Vec::new();
    for contract in contracts {
        let subject = subject(&options.topics.name(&contract.meta.aggregate), &contract.id());
        let latest = registry.latest(&subject, &contract.id()).await?;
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
    let mut published = Published { dry_run: options.dry_run, subjects };
    if options.dry_run || published.has_refusals() {
        return Ok(published);
    }
    for (entry, contract) in published.subjects.iter_mut().zip(contracts) {
        match entry.action {
            Action::Create => {}
            Action::Update => registry.turn_off_compatibility(&entry.subject).await?,
            Action::Unchanged | Action::Skip | Action::Refuse => continue,
        }
        let schema = contract.render(options.base_url);
        entry.schema_id = Some(registry.register(&entry.subject, &schema).await?);
    }
    Ok(published)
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
                writeln!(formatter, "{}: {}", entry.subject, text::printable(reason))?;
            }
        }
        if self.dry_run || self.has_refusals() {
            writeln!(formatter, "Nothing was changed.")?;
        }
        Ok(())
    }
}
