/** Reads published contracts, from a folder or from a catalogue's address. */

import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";

import { bodyPlace, FLAT, isSame, type Layout } from "../envelope.js";
import { type Contract, label } from "../event.js";
import { isObject, type JsonObject, parseJson, printJson, valueAt, without } from "../json.js";

/** The newest formats that this release reads. */
const CONTRACT_FORMAT = 2;
const INDEX_FORMAT = 1;
const TIMEOUT_MS = 30_000;
/** Drops a byte order mark, which a file may have and a payload may not. */
const utf8 = new TextDecoder("utf-8", { fatal: true });

/** Every contract of `source`, by name and version. */
export async function loadContracts(source: string): Promise<Contract[]> {
  const files = /^https?:\/\//i.test(source) ? await download(source) : await readFolder(source);
  const contracts: Contract[] = [];
  for (const [name, bytes] of files) {
    const contract = await attempt(name, () => toContract(parseJson(utf8.decode(bytes))));
    const earlier = contract && contracts.find((other) => isSame(other, contract));
    if (earlier && printJson(earlier) !== printJson(contract))
      throw new Error(`${name} is a second, different ${label(earlier)}`);
    if (contract && !earlier) contracts.push(contract);
  }
  if (contracts.length === 0)
    throw new Error("found no contract; name the producer's `schemas` folder, or its catalogue");
  const isShared = (own: Contract) => contracts.some((it) => it.topic === own.topic && it.aggregate !== own.aggregate);
  return contracts
    .map((contract) => (isShared(contract) ? { ...contract, sharesTopic: true } : contract))
    .toSorted((a, b) => (a.name === b.name ? a.version - b.version : a.name < b.name ? -1 : 1));
}

async function readFolder(folder: string): Promise<Map<string, Uint8Array>> {
  const files = new Map<string, Uint8Array>();
  const paths = await attempt(folder, () => readdir(folder, { recursive: true }));
  for (const path of paths.filter((it) => /\.v\d+\.json$/.test(it)).map((it) => join(folder, it))) {
    files.set(path, await attempt(path, () => readFile(path)));
  }
  return files;
}

/** `address` is that of the catalogue, or of its `index.json` or `index.html`. It may hold a user and a password. */
async function download(address: string): Promise<Map<string, Uint8Array>> {
  // The error of `new URL` would hold the password.
  if (!URL.canParse(address)) throw new Error("the address is not valid; percent-encode its user and password");
  const base = new URL(address);
  const login = Buffer.from(decodeURIComponent(`${base.username}:${base.password}`)).toString("base64");
  const headers: Record<string, string> = base.username ? { authorization: `Basic ${login}` } : {};
  base.username = base.password = "";
  base.pathname = base.pathname.replace(/\/(index\.(json|html))?$|$/, "/");
  const get = (path: string) => {
    // Each part is escaped, so that an index cannot lead to another host.
    const url = new URL(`./${path.split("/").map(encodeURIComponent).join("/")}`, base);
    return attempt(url.href, async () => {
      const response = await fetch(url, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
      if (!response.ok) throw new Error(`the server answered ${response.status}`);
      return new Uint8Array(await response.arrayBuffer());
    });
  };
  const bytes = await get("index.json");
  const paths = await attempt(`${base.href}index.json`, () => {
    const index = parseJson(utf8.decode(bytes));
    refuseNewer(index, INDEX_FORMAT);
    const listed = valueAt(index, "contracts");
    if (!Array.isArray(listed)) throw new Error("it is not a catalogue's index");
    return listed.map((entry) => text(entry, "path"));
  });
  const files = new Map<string, Uint8Array>();
  for (const path of paths) files.set(path, await get(path));
  return files;
}

/** A document without `x-outbox` is not a contract. */
function toContract(document: unknown): Contract | undefined {
  const meta = valueAt(document, "x-outbox");
  if (!isObject(document) || !isObject(meta)) return undefined;
  refuseNewer(meta, CONTRACT_FORMAT);
  const optional = (from: unknown, key: string) =>
    (valueAt(from, key) ?? null) === null ? undefined : text(from, key);
  const [kind, revision] = [text(meta, "kind"), text(meta, "semver")];
  if (kind !== "delta" && kind !== "snapshot") throw new Error(`its kind is ${kind}, and not delta or snapshot`);
  if (!/^\d+\./.test(revision)) throw new Error(`its \`semver\` is ${revision}, which is no revision`);
  const event = {
    name: text(document, "title"),
    version: Number.parseInt(revision),
    envelope: layoutOf(meta.envelope),
  };
  return {
    ...event,
    typeHeader: optional(meta.envelope, "type-header"),
    revision,
    aggregate: text(meta, "aggregate"),
    topic: text(meta, "topic"),
    key: text(meta, "key"),
    kind,
    sequence: optional(meta, "sequence"),
    deprecated: optional(meta, "deprecated"),
    retired: meta.retired === true || undefined,
    schema: bodySchema(document, bodyPlace(event)),
  };
}

function layoutOf(envelope: unknown): Layout {
  if (!isObject(envelope)) return FLAT;
  const style = text(envelope, "style");
  if (style === "custom" && isLayout(envelope.layout)) return envelope.layout;
  if (!["flat", "nested", "bare", "cloudevents"].includes(style)) throw new Error(`cannot read its ${style} envelope`);
  const members = [
    [envelope["type-key"], "{type}"],
    [envelope["version-key"], "{version}"],
    [envelope["data-key"] ?? "...", "{data}"],
    [style === "cloudevents" && "subject", "{key}"],
  ];
  return Object.fromEntries(members.filter(([key]) => typeof key === "string"));
}

function isLayout(value: unknown): value is Layout {
  return isObject(value) && Object.values(value).every((part) => typeof part === "string" || isLayout(part));
}

function bodySchema(document: JsonObject, { path, envelopeKeys }: ReturnType<typeof bodyPlace>): JsonObject {
  const found = valueAt(document, ...path.flatMap((key) => ["properties", key]));
  if (!isObject(found)) throw new Error(`it has no schema for /${path.join("/")}`);
  const body = without(found, ["$schema", "$id", "x-outbox", "title", "examples"]);
  if (isObject(body.properties)) body.properties = without(body.properties, envelopeKeys);
  if (Array.isArray(body.required)) body.required = body.required.filter((key) => !envelopeKeys.includes(key));
  for (const key of ["description", "$defs"].filter((it) => it in document)) body[key] = document[key];
  return body;
}

function refuseNewer(holder: unknown, newest: number): void {
  const format = Number(valueAt(holder, "format"));
  if (format > newest)
    throw new Error(`it has format ${format}, and this release reads up to ${newest}; upgrade outbox-contracts`);
}

function text(holder: unknown, key: string): string {
  const value = valueAt(holder, key);
  if (typeof value !== "string") throw new Error(`its \`${key}\` is missing or is not a string`);
  return value;
}

async function attempt<T>(place: string, read: () => T | Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (cause) {
    throw new Error(`cannot read ${place}`, { cause });
  }
}
