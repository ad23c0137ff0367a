//! The set-up SQL. Every part can be run again, and then takes no lock that stops a writer.

use anyhow::Result;
use outbox_contracts::internal::{do_block, literal, quote_identifier};
use outbox_contracts::{Columns, Table};

use super::Settings;
use crate::database::Delivery;

const SERVER_SETTINGS: &str = "\
-- Debezium needs these server settings. The first three take effect after a restart.
--   wal_level = logical
--   max_replication_slots = 10     at least one more than is in use
--   max_wal_senders = 10           at least one more than is in use
--   max_slot_wal_keep_size = 50GB  what the disk can spare: with no limit a stopped connector
--                                  fills it, and past the limit the slot is lost";

/// What to set up.
#[derive(Clone, Debug)]
pub struct Plan {
    /// `None` in a database that only consumes.
    pub outbox: Option<Table>,
    pub columns: Columns,
    pub inbox: Option<Table>,
    pub delivery: Delivery,
    /// Whether the polling relay keeps what it has delivered.
    pub archive: bool,
    pub debezium: Settings,
}

/// Statements that belong together, with no `BEGIN` or `COMMIT`.
#[derive(Clone, Debug)]
pub struct Part {
    pub name: &'static str,
    pub sql: String,
}

impl Plan {
    /// The parts, in the order in which they must run.
    pub fn parts(&self) -> Result<Vec<Part>> {
        let mut parts = Vec::new();
        let mut add = |name, sql| parts.push(Part { name, sql });
        if let Some(outbox) = &self.outbox {
            add("outbox", schema(outbox) + &outbox_contracts::setup_sql(outbox, &self.columns));
            match self.delivery {
                Delivery::Debezium => {
                    self.debezium.validate()?;
                    add("outbox_debezium", debezium(outbox, &self.debezium));
                }
                Delivery::Polling => {
                    let mut sql =
                        vec![outbox_contracts::relay::setup_sql_for(outbox, &self.columns)];
                    sql.extend(self.archive.then(|| outbox_contracts::relay::archive_sql(outbox)));
                    add("outbox_polling", sql.join("\n"));
                }
            }
        }
        if let Some(inbox) = &self.inbox {
            add("inbox", schema(inbox) + &outbox_contracts::inbox::setup_sql(inbox));
        }
        Ok(parts)
    }

    /// All the parts as one script.
    pub fn script(&self) -> Result<String> {
        Ok(self.parts()?.into_iter().map(|part| part.sql).collect::<Vec<_>>().join("\n"))
    }
}

/// `CREATE SCHEMA IF NOT EXISTS` would ask for a privilege even with nothing to do.
fn schema(table: &Table) -> String {
    if table.schema() == "public" {
        return String::new();
    }
    block(&format!(
        "    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = {}) THEN
        CREATE SCHEMA {};
    END IF;",
        literal(table.schema()),
        quote_identifier(table.schema()),
    )) + "\n"
}

fn debezium(outbox: &Table, settings: &Settings) -> String {
    format!(
        "{SERVER_SETTINGS}

-- Debezium reads the WAL and no table, so its role needs no grant on one.
-- Give it a password with psql's \\password command.
{}
-- Only inserts are events. Deleting a row sends nothing.
{}
-- Last comes the replication slot, which `outbox-contracts migrate` creates. It must follow the
-- publication, in a transaction of its own, and rows written before it are not streamed.
",
        role(&settings.role),
        publication(outbox, &settings.publication),
    )
}

fn role(role: &str) -> String {
    let (name, quoted) = (literal(role), quote_identifier(role));
    block(&format!(
        "    IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = {name}) THEN
        BEGIN
            IF to_regrole('rds_replication') IS NULL THEN
                CREATE ROLE {quoted} LOGIN REPLICATION;
            ELSE -- Amazon RDS gives this role in place of the attribute.
                CREATE ROLE {quoted} LOGIN;
                GRANT rds_replication TO {quoted};
            END IF;
        EXCEPTION WHEN duplicate_object OR unique_violation THEN
            NULL; -- Another database's set-up has just created it.
        END;
    END IF;
    IF NOT has_database_privilege({name}, current_database(), 'CONNECT') THEN
        EXECUTE format('GRANT CONNECT ON DATABASE %I TO %I', current_database(), {name});
    END IF;"
    ))
}

fn publication(outbox: &Table, publication: &str) -> String {
    let (name, quoted) = (literal(publication), quote_identifier(publication));
    let table = literal(&outbox.to_string());
    let options = "publish = 'insert', publish_via_partition_root = true";
    block(&format!(
        "    IF NOT EXISTS (SELECT FROM pg_publication WHERE pubname = {name}) THEN
        CREATE PUBLICATION {quoted} WITH ({options});
    END IF;
    IF NOT EXISTS (SELECT FROM pg_publication_tables WHERE pubname = {name}
                   AND schemaname = {} AND tablename = {})
       AND NOT EXISTS (SELECT FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid
                       WHERE pubname = {name} AND prrelid = {table}::regclass) THEN
        LOCK TABLE {outbox} IN SHARE MODE; -- No transaction may be half published.
        ALTER PUBLICATION {quoted} ADD TABLE {outbox};
    END IF;
    -- A publication that holds other tables has other readers, so it is left as it is.
    IF EXISTS (SELECT FROM pg_publication p WHERE pubname = {name}
               AND (NOT pubinsert OR pubupdate OR pubdelete OR pubtruncate OR NOT pubviaroot)
               AND NOT EXISTS (SELECT FROM pg_publication_namespace WHERE pnpubid = p.oid)
               AND ARRAY(SELECT prrelid FROM pg_publication_rel WHERE prpubid = p.oid)
                   = ARRAY[{table}::regclass::oid]) THEN
        ALTER PUBLICATION {quoted} SET ({options});
    END IF;",
        literal(outbox.schema()),
        literal(outbox.name()),
    ))
}

fn block(body: &str) -> String {
    do_block(body) + "\n"
}
