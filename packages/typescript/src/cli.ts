#!/usr/bin/env node
/** The command. Exit 0 is fine, 1 is findings and 2 is could not run. */

import { join } from "node:path";
import { parseArgs } from "node:util";

import { describe } from "./errors.js";
import { readIfPresent, replaceFile } from "./files.js";
import { inboxSql } from "./inbox.js";
import { loadContracts } from "./types/contracts.js";
import { BANNER, renderModule } from "./types/module.js";

const USAGE = `Usage:
  outbox-contracts-ts types SOURCE --out DIR [--language typescript] [--check]
      Writes DIR/index.ts from a folder of contracts, or from a catalogue's address.
      With --check it writes nothing, and exits 1 if the file is behind the contracts.
  outbox-contracts-ts sql [--table NAME]
      Prints the SQL that creates the inbox, or brings it up to date.`;

async function types(args: string[]): Promise<number> {
  const options = { out: { type: "string" }, language: { type: "string" }, check: { type: "boolean" } } as const;
  const { values, positionals } = parseArgs({ args, options, allowPositionals: true });
  const [source] = positionals;
  if (!source || positionals.length > 1 || !values.out) throw new Error(`name one SOURCE, and --out\n${USAGE}`);
  if ((values.language ?? "typescript") !== "typescript")
    throw new Error(`this package writes only typescript; for ${values.language}, run \`outbox-contracts types\``);
  const path = join(values.out, "index.ts");
  const old = await readIfPresent(path);
  if (old !== undefined && !old.startsWith(BANNER))
    throw new Error(`${path} was not written by \`types\`; choose another --out`);
  const contracts = await loadContracts(source);
  const text = await renderModule(contracts);
  if (old !== text && values.check) {
    console.log(`${path} is behind the contracts; run this command without --check`);
    return 1;
  }
  if (old !== text) await replaceFile(path, text);
  console.log(`${old === text ? "up to date:" : "wrote"} ${path} (contracts: ${contracts.length})`);
  return 0;
}

async function main([command, ...args]: string[]): Promise<number> {
  if ([command, ...args].some((word) => word === "--help" || word === "-h")) {
    console.log(USAGE);
  } else if (command === "types") {
    return types(args);
  } else if (command === "sql") {
    process.stdout.write(inboxSql(parseArgs({ args, options: { table: { type: "string" } } }).values));
  } else {
    throw new Error(`name a command\n${USAGE}`);
  }
  return 0;
}

process.exitCode = await main(process.argv.slice(2)).catch((error: unknown) => {
  console.error(`error: ${describe(error)}`);
  return 2;
});
