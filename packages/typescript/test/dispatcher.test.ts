/** What the conformance cases cannot say: this language's numbers, and this client's habits. */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";

import type pg from "pg";

import { Dispatcher, keepRetrying, migrateInbox, Rejection } from "../src/index.js";
import { column, database, effects, emptyDatabase, note, noted, quiet, readText, write } from "./support.js";

const Noted = note("Noted", 1);
const APPLIED = { status: "applied" };
const parked = (reason: string) => ({ status: "parked", reason });

test("numbers and keys beyond 2^53 stay apart", async (t) => {
  const pool = await database(t);
  const seen: unknown[] = [];
  const schema = { type: "object", properties: { owner: { type: "integer" }, entry: { type: "integer" } } };
  const dispatcher = new Dispatcher(pool, "c", { ...quiet, joinMidstream: true });
  dispatcher.on(note("Deposited", 1, { sequence: "entry", schema }), (_, { data }) => seen.push(data));
  const send = (owner: bigint, entry: bigint) =>
    dispatcher.dispatch({
      id: randomUUID(),
      payload: `{"type": "Deposited", "version": 1, "owner": ${owner}, "entry": ${entry}}`,
    });
  const big = 2n ** 53n;

  assert.deepEqual(await send(big + 1n, big + 1n), APPLIED);
  assert.deepEqual(await send(big + 1n, big + 3n), parked("waiting"));
  assert.deepEqual(await send(big, 2n ** 63n - 1n), APPLIED);
  assert.deepEqual(await send(big + 1n, big + 2n), APPLIED);
  assert.deepEqual(await send(7n, 2n ** 63n), parked("undecodable"));
  const expected = [
    [big + 1n, big + 1n],
    [big, 2n ** 63n - 1n],
    [big + 1n, big + 2n],
    [big + 1n, big + 3n],
  ];
  assert.deepEqual(
    seen,
    expected.map(([owner, entry]) => ({ owner, entry })),
  );
});

test("any bytes are parked as they came", async (t) => {
  const dispatcher = new Dispatcher(await database(t), "c", quiet).on(Noted, write);
  const payloads = [
    "",
    "null",
    "[".repeat(100_000),
    '{"type": "Noted", "type": "Other", "version": 1}',
    '{"type": "\\u0000\\ud800", "version": 1}',
  ];
  for (const payload of [Buffer.from([0xff, 0]), ...payloads.map((text) => Buffer.from(text))]) {
    const [id, key] = [randomUUID(), Buffer.from([0, 0xfe])];
    const outcome = await dispatcher.dispatch({ payload, key, headers: { id: `"${id}"`, absent: null, odd: key } });
    assert.equal(outcome.status, "parked");
    const headers = { odd: "\uFFFD\uFFFD" };
    assert.deepEqual((await dispatcher.parked()).at(-1)?.message, {
      id,
      payload,
      key,
      headers,
      topic: null,
      origin: null,
    });
  }
  await assert.rejects(dispatcher.dispatch({ payload: {} as string }), /do not parse it/);
});

test("a handler gets the headers and one id for every copy, also after parking", async (t) => {
  const pool = await database(t);
  const seen: unknown[] = [];
  const bare = note("Noted", 2, { envelope: { "...": "{data}" } });
  const headers = { eventType: "Noted.v2", tenant: "acme" };
  const message = { id: "019b5a3c-7e10-8a42-9c3d-5e8f11a21c0b", payload: '{"owner": "a", "text": "1"}', headers };
  const refusing = new Dispatcher(pool, "c", quiet).on(bare, () => Promise.reject(new Rejection("no")));
  assert.deepEqual(await refusing.dispatch(message), parked("rejected"));

  const mended = new Dispatcher(pool, "c", quiet).on(bare, (_, event) => seen.push(event));
  assert.deepEqual(await mended.retry(1, "It is mended."), APPLIED);
  const data = { owner: "a", text: "1" };
  assert.deepEqual(seen, [
    { id: "019b5a3c-7e10-8a42-9c3d-5e8f11a20c0b", type: "Noted", version: 2, data, headers, payload: data },
  ]);
  assert.deepEqual(await column(pool, "SELECT concat_ws(' ', actor, action, reason) FROM inbox_audit"), [
    "c retry It is mended.",
  ]);
});

test("force and discard let the rest of a key follow", async (t) => {
  const pool = await database(t);
  const dispatcher = new Dispatcher(pool, "c", quiet).on(note("Noted", 1, { sequence: "entry" }), write);
  for (const entry of [2, 3, 4])
    await dispatcher.dispatch(noted(`${entry}`, entry === 3 ? { entry, text: 3 } : { entry }));
  assert.deepEqual(await dispatcher.force(1), APPLIED);
  assert.deepEqual(
    [await dispatcher.discard(2), await dispatcher.discard(2), await dispatcher.retry(2)],
    [true, false, undefined],
  );
  assert.deepEqual(await effects(pool), ["2", "4"]);
});

test("upcasts are chained, and one that throws parks the message", async (t) => {
  const pool = await database(t);
  const [second, third] = [note("Noted", 2), note("Noted", 3)];
  const dispatcher = new Dispatcher(pool, "c", quiet)
    .on(third, write)
    .upcast(second, third, (old) => ({ ...old, text: `${old.text} 3` }))
    .upcast(Noted, second, (old) => ({ ...old, text: `${BigInt(old.text)} 2` }));
  assert.deepEqual(await dispatcher.dispatch(noted("1")), APPLIED);
  assert.deepEqual(await dispatcher.dispatch(noted("one")), parked("undecodable"));
  assert.deepEqual(await effects(pool), ["1 2 3"]);
  assert.match((await dispatcher.parked())[0]?.detail ?? "", /cannot convert Noted v1.*one/);
});

test("a handler that ends its transaction has failed, and one that outlives it cannot write", async (t) => {
  const pool = await database(t);
  let kept: pg.PoolClient | undefined;
  const dispatcher = new Dispatcher(pool, "c", quiet).on(Noted, async (tx, event) => {
    kept = tx;
    await write(tx, event);
    await tx.query(event.data.text);
  });
  for (const text of ["ROLLBACK", "ROLLBACK; BEGIN"]) {
    assert.deepEqual(await dispatcher.dispatchOrPark(noted(text, { owner: text })), parked("failed"));
  }
  assert.deepEqual(await dispatcher.dispatch(noted("SAVEPOINT own")), APPLIED);
  assert.throws(() => kept?.query("SELECT"), /await each query/);
  assert.deepEqual(await effects(pool), ["SAVEPOINT own"]);
});

test("a failure that the inbox keeps is retried with no second delivery", async (t) => {
  const pool = await database(t);
  const [stop, failures] = [new AbortController(), [new Error("not now")]];
  const dispatcher = new Dispatcher(pool, "c", quiet).on(Noted, async (tx, event) => {
    if (failures.length > 0) throw failures.pop();
    await write(tx, event);
    if (event.data.text === "2") stop.abort();
  });
  await assert.rejects(dispatcher.dispatch(noted("1")), { code: "handler", mayAcknowledge: true });
  await dispatcher.dispatch(noted("2"));
  await keepRetrying(dispatcher, stop.signal);
  assert.deepEqual(await effects(pool), ["1", "2"]);
});

test("stopOnUnhandled throws where it would park, and asks for a failed message again", async (t) => {
  const options = { stopOnUnhandled: true, maxAttempts: 2 };
  const dispatcher = new Dispatcher(await database(t), "c", options).on(Noted, () => assert.fail());
  await assert.rejects(dispatcher.dispatch(noted("1", { version: 2 })), { code: "unhandled" });
  assert.deepEqual(await dispatcher.parked(), []);
  const message = noted("1");
  await assert.rejects(dispatcher.dispatch(message), { code: "handler", mayAcknowledge: false });
  await assert.rejects(dispatcher.dispatch(message), { code: "unhandled" });
});

test("where each type has a topic, those that a sequence counts are read", async (t) => {
  const event = (name: string) => note(name, 1, { sequence: "entry", topic: `account.${name}` });
  const options = { topicPrefix: "eu.", ignoreOtherTypes: true };
  const dispatcher = new Dispatcher(await database(t), "c", options).on(event("Noted"), write).ignore(event("Tagged"));
  assert.deepEqual(dispatcher.topics, ["eu.account.Noted", "eu.account.Tagged"]);
  await dispatcher.dispatch({ ...noted("1", { type: "New", entry: 1 }), topic: "eu.account.New" });
  assert.deepEqual(await dispatcher.dispatch(noted("2", { entry: 2 })), APPLIED);
});

test("an inbox of an earlier release is waited for, and then opens whole", async (t) => {
  const kept =
    "SELECT concat_ws(' ', event_id, outcome) FROM inbox UNION SELECT md5(payload) FROM inbox_parked ORDER BY 1";
  for (const dump of ["tests/inbox/format-1.sql", "tests/database/fixtures/release-2.sql"]) {
    const pool = await emptyDatabase(t);
    await pool.query(readText(dump));
    const before = await column(pool, kept);
    const dispatcher = new Dispatcher(pool, "c").on(Noted, () => {});
    await assert.rejects(dispatcher.dispatch(noted("1")), { code: "not-migrated" });
    await migrateInbox(pool);
    assert.deepEqual(await column(pool, kept), before);
    assert.deepEqual(await dispatcher.dispatch(noted("1")), APPLIED);
  }
});

test("a migration takes the command's lock, and holds up no consumer while it waits for a table", async (t) => {
  const pool = await emptyDatabase(t);
  await pool.query(readText("tests/inbox/format-1.sql"));
  const busy = await pool.connect();
  await busy.query("BEGIN; SELECT FROM inbox, inbox_parked");
  const migrated = migrateInbox(pool);
  try {
    // The lock's key is "outboxmg" in ASCII.
    const waits = `SELECT 1 FROM pg_locks AS held JOIN pg_locks AS wanted USING (pid, database)
      WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND NOT wanted.granted
        AND to_hex(held.classid::bigint) || to_hex(held.objid::bigint) = encode('outboxmg', 'hex')`;
    for (let polls = 0; (await column(pool, waits)).length === 0; polls++) {
      assert.ok(polls < 1000, "it never waited for a table");
      await setTimeout(20);
    }
    await pool.query("SET LOCAL lock_timeout = '20s'; SELECT FROM inbox; SELECT FROM inbox_parked");
  } finally {
    busy.release(true);
  }
  await migrated;
  assert.deepEqual(await column(pool, "SELECT max(version) FROM inbox_format"), [3]);
});

for (const level of ["read\\ committed", "serializable"]) {
  test(`rivals apply each change once and in order, at ${level}`, async (t) => {
    const pool = await database(t, `-c default_transaction_isolation=${level}`);
    const dispatcher = new Dispatcher(pool, "c", quiet).on(note("Noted", 1, { sequence: "entry" }), write);
    const messages = [3, 1, 6, 2, 5, 4].map((entry) => noted(`${entry}`, { entry }));
    const rival = async () => {
      for (const message of messages) await dispatcher.dispatch(message);
    };
    await Promise.all([rival(), rival(), rival()]);
    assert.deepEqual(await effects(pool), ["1", "2", "3", "4", "5", "6"]);
  });
}

test("a connection that became read-only is replaced", async (t) => {
  const pool = await database(t);
  const dispatcher = new Dispatcher(pool, "c", { ...quiet, maxAttempts: 1 }).on(Noted, write);
  await pool.query("SET default_transaction_read_only = on");
  assert.deepEqual(await dispatcher.dispatch(noted("1")), APPLIED);
});

test("an inbox of any name is created once, by instances that start together", async (t) => {
  const pool = await emptyDatabase(t);
  const options = { table: "Billing.seen-ids" };
  const dispatcher = new Dispatcher(pool, "c", options).on(Noted, () => {});
  await assert.rejects(dispatcher.dispatch(noted("1")), { code: "not-set-up", message: /migrateInbox/ });
  await Promise.all([migrateInbox(pool, options), migrateInbox(pool, options)]);
  assert.deepEqual(await dispatcher.dispatch(noted("1")), APPLIED);
  assert.deepEqual(await column(pool, "SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace"), []);

  await pool.query('UPDATE "Billing"."seen-ids_format" SET version = 99');
  await assert.rejects(new Dispatcher(pool, "c", options).start(), { code: "not-set-up", message: /upgrade/ });
  await assert.rejects(migrateInbox(pool, options), /upgrade/);
  await assert.rejects(migrateInbox(pool, { table: "it's" }), /cannot name an inbox/);
});
