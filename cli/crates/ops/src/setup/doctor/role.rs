//! The role that Debezium connects as.

use anyhow::Result;
use outbox_diagnostics::{Diagnostic, Rule};
use outbox_tables::{quote_identifier, sql};
use sqlx::{PgConnection, Row};

use super::MIGRATE;

pub(crate) async fn check(tx: &mut PgConnection, name: &str) -> Result<Vec<Diagnostic>> {
    let role = quote_identifier(name);
    let Some(row) = sqlx::query(sql!("doctor.sql", "role")).bind(name).fetch_optional(tx).await?
    else {
        let fix = format!("{MIGRATE} as a user who can create roles");
        let other_fix =
            format!("or have an administrator run CREATE ROLE {role} LOGIN REPLICATION;");
        let missing = Diagnostic::error(Rule::RoleMissing, format!("there is no role {role}"), fix);
        return Ok(vec![missing.help(other_fix)]);
    };
    let mut findings = Vec::new();
    let mut lacks = |what: &str, fix: String| {
        let message = format!("the role {role} {what}");
        findings.push(Diagnostic::error(Rule::RolePrivileges, message, fix));
    };
    if !row.try_get::<bool, _>("can_log_in")? {
        lacks("cannot log in", format!("ALTER ROLE {role} LOGIN;"));
    }
    if row.try_get("has_expired")? {
        lacks("has an expired password", format!("ALTER ROLE {role} VALID UNTIL 'infinity';"));
    }
    if !row.try_get::<bool, _>("can_replicate")? {
        let fix = if row.try_get("is_rds")? {
            format!("GRANT rds_replication TO {role};")
        } else {
            format!("ALTER ROLE {role} REPLICATION;")
        };
        lacks("cannot read a slot", fix);
    }
    if !row.try_get::<bool, _>("can_connect")? {
        let database: String = row.try_get("database")?;
        let fix = format!("GRANT CONNECT ON DATABASE {database} TO {role};");
        lacks("cannot connect to this database", fix);
    }
    if let Some(function) = row.try_get::<Option<String>, _>("denied_function")? {
        lacks("cannot send heartbeats", format!("GRANT EXECUTE ON FUNCTION {function} TO {role};"));
    }
    if row.try_get("rolsuper")? {
        let message = format!("the role {role} is a superuser, which Debezium does not need");
        let fix = format!("name a role of its own in [debezium] role, and {MIGRATE}");
        findings.push(Diagnostic::warning(Rule::RoleSuperuser, message, fix));
    }
    Ok(findings)
}
