/** The command, what the compiler makes of its types, and the checks for a consumer's CI. */

import assert from "node:assert/strict";
import { once } from "node:events";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { inspect } from "node:util";

import { Ajv2020 } from "ajv/dist/2020.js";
import pg from "pg";

import { defineEvent, Dispatcher } from "../src/index.js";
import { checkContracts, checkManifest } from "../src/testing.js";
import { loadContracts } from "../src/types/contracts.js";
import { linkPackage, PACKAGE, run, TSC, types } from "./commands.js";
import { folder, readJson, readText, repository } from "./support.js";

const ORDER = "order/OrderPlaced.v2.json";

test("types narrow, accept tomorrow's values, and match what is decoded", async (t) => {
  const project = folder(t);
  cpSync(join(PACKAGE, "test/project"), project, { recursive: true });
  linkPackage(project);
  assert.deepEqual(await types(project, "schemas", "--out", "events"), [0, "wrote events/index.ts (contracts: 1)\n"]);
  assert.deepEqual(await run(project, TSC), [0, ""]);
  assert.deepEqual(await run(project, process.execPath, "main.js"), [0, ""]);
});

test("--check notices a new revision, and a failure changes no file", async (t) => {
  const project = folder(t);
  cpSync(repository("schemas"), join(project, "schemas"), { recursive: true });
  const [order, module] = [readText(`schemas/${ORDER}`), join(project, "events/index.ts")];
  const command = (...args: string[]) => types(project, "schemas", "--out", "events", ...args);
  await command();
  const written = readFileSync(module, "utf8");
  assert.equal((await command("--check"))[0], 0);
  writeFileSync(join(project, "schemas", ORDER), `\uFEFF${order}`);
  assert.equal((await command("--check"))[0], 0);

  writeFileSync(join(project, "schemas", ORDER), order.replace("2.0.0", "2.1.0"));
  assert.equal((await command("--check"))[0], 1);
  writeFileSync(join(project, "schemas", ORDER), order.replace("#/$defs/Money", "../payment/PaymentCaptured.v1.json"));
  assert.match(String(await command()), /^2,.*OrderPlaced v2.*leads outside its contract/);
  assert.equal(readFileSync(module, "utf8"), written);

  writeFileSync(module, "export const mine = 1;");
  assert.match(String(await command()), /^2,.*was not written by `types`/);
});

test("a contract that cannot be read is named", async (t) => {
  const schemas = folder(t);
  await assert.rejects(loadContracts(schemas), /found no contract/);
  const order = readText(`schemas/${ORDER}`);
  for (const [text, why] of [
    ["{", /expected/],
    [order.replace('"format": 1', '"format": 9'), /upgrade/],
  ] as const) {
    writeFileSync(join(schemas, "Odd.v1.json"), text);
    await assert.rejects(
      loadContracts(schemas),
      (error: Error) => /Odd.v1.json/.test(error.message) && why.test(String(error.cause)),
    );
  }
});

test("a catalogue's address may hold a password, which no error shows", async (t) => {
  const files: Record<string, unknown> = { "/events/index.json": { format: 1, contracts: [{ path: ORDER }] } };
  files[`/events/${ORDER}`] = readJson(`schemas/${ORDER}`);
  const server = createServer(({ url = "", headers }, response) => {
    const found = headers.authorization === `Basic ${btoa("ci:s3cret")}` && files[url];
    response.writeHead(found ? 200 : 404).end(JSON.stringify(found));
  }).listen(0, "127.0.0.1");
  t.after(() => server.close());
  await once(server, "listening");
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  for (const path of ["events", "events/", "events/index.html"]) {
    assert.equal((await loadContracts(`http://ci:s3cret@${host}/${path}`))[0]?.revision, "2.0.0");
  }
  await assert.rejects(loadContracts(`http://ci:s3cret@${host}/none`), {
    message: `cannot read http://${host}/none/index.json`,
  });
  await assert.rejects(loadContracts(`http://ci:s3cret/x@${host}`), (error) => !inspect(error).includes("s3cret"));
});

test("strict Ajv reads the contracts with what docs/schemas.md lists", () => {
  const listed = (row: string) => {
    const rows = readText("docs/schemas.md")
      .split("\n")
      .filter((line) => line.startsWith(`| ${row}`));
    return rows.flatMap((line) => line.split("|")[2]?.match(/[\w-]+/g) ?? []);
  };
  const formats = Object.fromEntries([...listed("Formats"), "uuid", "date-time"].map((name) => [name, true as const]));
  const ajv = new Ajv2020({ strict: true, allowUnionTypes: true, formats, keywords: listed("Keywords") });
  for (const path of [ORDER, "payment/PaymentCaptured.v1.json", "payment/PaymentRefunded.v1.json"]) {
    assert.equal(ajv.validate(readJson(`schemas/${path}`), {}), false);
  }
});

const [first, second, changed] = (await loadContracts(repository("schemas"))).map((contract) => defineEvent(contract));
assert(first && second && changed);
const dispatcher = () => new Dispatcher(new pg.Pool(), "c");

test("checkContracts finds what is behind, gone or deprecated", async () => {
  const check = (build: Dispatcher) => checkContracts(build, repository("schemas"));
  await check(
    dispatcher()
      .on(second, () => {})
      .upcast(first, second, (old) => old)
      .ignore(changed),
  );
  await assert.rejects(check(dispatcher().on(first, () => {})), /OrderPlaced v1 is deprecated: Version 2 adds/);
  await assert.rejects(check(dispatcher().on({ ...second, topic: "old" }, () => {})), /v2 differs in its contents/);
  await assert.rejects(check(dispatcher().on({ ...second, revision: "2.1.0" }, () => {})), /is behind revision 2.0.0/);
  await assert.rejects(check(dispatcher().on({ ...second, version: 3 }, () => {})), /v3 is not published/);
});

test("checkContracts finds what would be parked", async (t) => {
  const schemas = folder(t);
  cpSync(repository("schemas"), schemas, { recursive: true });
  const overlooked = (handled: typeof first, ignored: (typeof first)[] = [], options = {}) =>
    checkContracts(new Dispatcher(new pg.Pool(), "c", options).on(handled, () => {}).ignore(...ignored), schemas).then(
      () => [],
      ({ message }: Error) => message.split("\n").map((line) => line.split(" comes on ")[0]),
    );
  const both = ["OrderPlaced v1", "OrderStatusChanged v1"];
  assert.deepEqual(await overlooked(second), both);
  assert.deepEqual(await overlooked(second, [], { topicPrefix: "test." }), both);
  assert.deepEqual(await overlooked(second, [], { ignoreOtherTypes: true }), []);
  assert.deepEqual(await overlooked(second, [first, changed]), []);
  assert.deepEqual(await overlooked(changed, [first]), [], "it covers every version");

  const retired = readJson("schemas/order/OrderPlaced.v1.json");
  retired["x-outbox"].retired = true;
  writeFileSync(join(schemas, "order/OrderPlaced.v1.json"), JSON.stringify(retired));
  assert.deepEqual(await overlooked(second), ["OrderStatusChanged v1"]);
});

test("a manifest is derived from the handlers, and keeps what people wrote", async (t) => {
  const path = join(folder(t), "c.toml");
  const before = dispatcher().on(first, () => {});
  const after = dispatcher()
    .on(second, () => {})
    .upcast(first, second, (old) => old);
  await assert.rejects(checkManifest(before, path), /there is no/);
  await checkManifest(before, path, { update: true, owner: "Finance" });
  const written = 'format = 1\nowner = "Finance"\n\n[[reads]]\nevent = "OrderPlaced"\nversions = [ 1 ]\n';
  assert.equal(readFileSync(path, "utf8"), written);

  const approval = '\n[[approval]]\nfingerprint = "3f9a1c27d04be865"\nreason = "Agreed."\n';
  writeFileSync(path, written + approval);
  await assert.rejects(checkManifest(after, path), /OrderPlaced v2 is read but not listed/);
  await checkManifest(
    dispatcher().on(second, () => {}),
    path,
    { update: true },
  );
  assert.equal(readFileSync(path, "utf8"), written.replace("[ 1 ]", "[ 2 ]") + approval);
  await checkManifest(after, path);
  await assert.rejects(checkManifest(before, path), /v2 is listed but reaches no handler/);
});

test("an upcast version is listed until it is taken out", async (t) => {
  const path = join(folder(t), "c.toml");
  const written = async (from: typeof first) => {
    const build = dispatcher()
      .on(second, () => {})
      .upcast(from, second, (old) => old);
    await checkManifest(build, path, { update: true, owner: "Finance" });
    await checkManifest(build, path);
    return readFileSync(path, "utf8").match(/(?<=\[ )\d/g);
  };
  assert.deepEqual(await written(first), ["2", "1"]);
  assert.deepEqual(await written(first), ["2", "1"]);
  writeFileSync(path, 'owner = "Finance"\n[[reads]]\nevent = "OrderPlaced"\nversions = [ 2 ]\n');
  assert.deepEqual(await written(first), ["2"]);
  writeFileSync(path, 'owner = "Finance"\n');
  assert.deepEqual(await written(first), ["2", "1"]);
  writeFileSync(path, 'owner = "Finance"\n');
  assert.deepEqual(await written({ ...first, retired: true }), ["2"]);
});
