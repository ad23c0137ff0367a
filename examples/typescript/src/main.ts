/**
 * The shop's TypeScript consumer. It reads one payload a line from stdin, as `kcat -C` prints
 * them, writes instructions for the warehouse, and stops at a payload that breaks its contract.
 */

import { createInterface } from "node:readline";

import { instruction } from "./shipping.js";

try {
  for await (const line of createInterface({ input: process.stdin, crlfDelay: Infinity })) {
    const text = instruction(JSON.parse(line));
    if (text !== undefined) {
      console.log(text);
    }
  }
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
  process.stdin.destroy();
}
