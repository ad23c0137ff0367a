/** The inbox's tables and functions: their names, their format, and creating them. */

import { readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";

import type { Pool } from "pg";

import { hasCode, InboxError } from "./errors.js";
import { FORMAT } from "./protocol.js";

/** The command's `migrate` takes the same lock. */
const MIGRATION_LOCK = 0x6f75_7462_6f78_6d67n;
const MIGRATION_ATTEMPTS = 30;
/** A lock's timeout, or a deadlock. */
const LOCK_FAILURES = ["55P03", "40P01"];

export interface InboxOptions {
  /** The inbox's table, as `name` or `schema.name`. The default is `public.inbox`. */
  table?: string;
}

/** The quoted name of the inbox's table or function with this suffix. */
export function companion(options: InboxOptions, suffix: string): string {
  const { schema, name } = tableOf(options);
  return [schema, name + suffix].map((part) => `"${part.replaceAll('"', '""')}"`).join(".");
}

/** The SQL that creates an inbox, or brings an older one up to date. It can be run again. */
export function inboxSql(options: InboxOptions = {}): string {
  const { schema, name } = tableOf(options);
  // The names also stand in literals. PostgreSQL cuts one at 63 bytes, and the suffixes need room.
  if (!/^[\w-]{1,63}$/.test(schema) || !/^[\w-]{1,47}$/.test(name)) {
    throw new Error(`cannot name an inbox ${options.table}; use up to 47 letters, digits, \`_\` and \`-\``);
  }
  const sql = readFileSync(new URL("../../inbox.sql", import.meta.url), "utf8");
  // `CREATE SCHEMA IF NOT EXISTS` would need the right to create one even if it exists.
  const creation = `DO $do$ BEGIN
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = '${schema}') THEN
        CREATE SCHEMA "${schema}";
    END IF;
END $do$;\n\n`;
  const renamed = sql.replaceAll(/"public"|"inbox(?=["_])/g, (found) =>
    found === '"public"' ? `"${schema}"` : `"${name}`,
  );
  return schema === "public" ? renamed : creation + renamed;
}

/** Runs `inboxSql` unless the inbox is up to date. Any number of instances can call it as they start. */
export async function migrateInbox(pool: Pool, options: InboxOptions = {}): Promise<void> {
  if ((await formatOf(pool, options)) === FORMAT) return;
  // Statements that are sent together share a transaction. While one waits for a table's lock,
  // running consumers wait behind it, so it gives up soon and tries again.
  const script = `SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SELECT pg_advisory_xact_lock(${MIGRATION_LOCK});
    SET LOCAL lock_timeout = '500ms';\n${inboxSql(options)}`;
  for (let attempt = 1; ; attempt++) {
    try {
      await pool.query(script);
      return;
    } catch (error) {
      if (attempt === MIGRATION_ATTEMPTS || !hasCode(error, LOCK_FAILURES)) throw error;
    }
    await setTimeout(1000);
  }
}

/** Throws unless the inbox has the format that this release reads. */
export async function checkFormat(pool: Pool, options: InboxOptions): Promise<void> {
  const found = await formatOf(pool, options);
  if (found === FORMAT) return;
  const wayOut = "call `migrateInbox`, or run the SQL that `outbox-contracts-ts sql` prints";
  if (found === undefined) throw new InboxError("not-set-up", `there is no inbox ${companion(options, "")}; ${wayOut}`);
  const mismatch = `the inbox ${companion(options, "")} has format ${found}, and this release reads ${FORMAT}`;
  if (found > FORMAT) throw new InboxError("not-set-up", `${mismatch}; upgrade outbox-contracts`);
  throw new InboxError("not-migrated", `${mismatch}; ${wayOut}`);
}

async function formatOf(pool: Pool, options: InboxOptions): Promise<number | undefined> {
  try {
    const { rows } = await pool.query(`SELECT max(version) AS version FROM ${companion(options, "_format")}`);
    return Number(rows[0].version);
  } catch (error) {
    if (hasCode(error, ["42P01"])) return undefined; // undefined_table
    throw error;
  }
}

function tableOf({ table = "inbox" }: InboxOptions): { schema: string; name: string } {
  const dot = table.indexOf(".");
  return { schema: dot < 0 ? "public" : table.slice(0, dot), name: table.slice(dot + 1) };
}
