/** One transaction: a call of the protocol, and what its answer asks for. */

import { setTimeout } from "node:timers/promises";

import type { Pool, PoolClient, QueryResult } from "pg";

import { hasCode, InboxError, Rejection } from "./errors.js";
import { checkFormat, companion, type InboxOptions } from "./inbox.js";
import { printJson } from "./json.js";
import { type Answer, FORMAT } from "./protocol.js";
import type { Job } from "./routes.js";

/** How often a transaction starts again, for a rival or on another connection, before that is an error. */
const MAX_STARTS = 30;
const CONFLICTS = ["40001", "40P01"];
/** Read-only, a full disk, no free connection, or a server that stops or starts. */
const OUTAGES = ["25006", "53100", "53300", "57P01", "57P02", "57P03"];
/** Tells one transaction from the next on the same connection. */
const BEGAN = "extract(epoch FROM now())::text AS began";

/** A function's name less the table's, and the documents that it takes. */
export type Call = [name: string, ...documents: unknown[]];

/** What a transaction does after its first call. */
export interface Work {
  first: Call;
  /** For the answer `apply`. */
  job?: Job | undefined;
  /** Gives the call for the answer `park`. With none, that answer is committed as it is. */
  park?(answer: Answer): Call | undefined;
}

/** A handler's own failure, which is its `cause`. */
export class HandlerFailure extends Error {}

class StartAgain extends Error {}

export class Database {
  readonly #pool: Pool;
  readonly #consumer: string;
  readonly #options: InboxOptions;

  constructor(pool: Pool, consumer: string, options: InboxOptions) {
    this.#pool = pool;
    this.#consumer = consumer;
    this.#options = options;
  }

  call(...first: Call): Promise<Answer> {
    return this.transact(() => ({ first }));
  }

  /** `prepare` runs for each start, since a handler may have changed its event. Throws `HandlerFailure` or `InboxError`. */
  async transact(prepare: () => Work): Promise<Answer> {
    for (let starts = 1; ; starts++) {
      try {
        return await this.#tryOnce(prepare());
      } catch (error) {
        if (error instanceof HandlerFailure) throw error;
        const isRival = error instanceof StartAgain || hasCode(error, CONFLICTS);
        if (isRival && starts < MAX_STARTS) {
          // With no pause, a rival that is a step ahead can win every time.
          await setTimeout(starts ** 2 / 4);
          continue;
        }
        // The functions may be missing, or of another format.
        await this.checkFormat();
        throw this.#outage(error);
      }
    }
  }

  async checkFormat(): Promise<void> {
    await checkFormat(this.#pool, this.#options).catch((error: unknown) => {
      throw error instanceof InboxError ? error : this.#outage(error);
    });
  }

  #outage(cause: unknown): InboxError {
    return new InboxError("outage", `cannot use the inbox ${companion(this.#options, "")}`, { cause });
  }

  async #tryOnce(work: Work): Promise<Answer> {
    const client = await this.#pool.connect();
    let isBroken = false;
    // With no listener, a connection that is lost would end the process.
    const onError = () => (isBroken = true);
    client.on("error", onError);
    try {
      await client.query("BEGIN");
      const answer = await this.#carryOut(client, work);
      await client.query("COMMIT");
      return answer;
    } catch (error) {
      await client.query("ROLLBACK").catch(onError);
      // The connection was lost under the handler, whose error only says so.
      throw isBroken && error instanceof HandlerFailure ? error.cause : error;
    } finally {
      client.release(isBroken);
      if (!isBroken) client.off("error", onError);
    }
  }

  async #carryOut(client: PoolClient, { first, job, park }: Work): Promise<Answer> {
    const { answer, began } = await this.#ask(client, first);
    const parking = answer.outcome === "park" ? park?.(answer) : undefined;
    if (parking) return (await this.#ask(client, parking)).answer;
    if (answer.outcome !== "apply") return answer;
    try {
      await lend(client, (tx) => job?.(tx, answer.id));
      await checkWork(client, began);
    } catch (error) {
      const isPassedOn = !(error instanceof Rejection) && hasCode(error, [...CONFLICTS, ...OUTAGES]);
      throw isPassedOn ? error : new HandlerFailure("a handler failed", { cause: error });
    }
    return answer;
  }

  async #ask(client: PoolClient, [name, ...documents]: Call): Promise<{ answer: Answer; began: string }> {
    const places = documents.map((_, index) => `, $${index + 2}::text::jsonb`).join("");
    const { rows } = await client.query(
      `SELECT ${companion(this.#options, `_${name}`)}(${FORMAT}, $1::text${places})::text AS answer, ${BEGAN}`,
      [this.#consumer, ...documents.map(printJson)],
    );
    const answer: Answer = JSON.parse(rows[0].answer);
    if (answer.outcome === "conflict") throw new StartAgain("rival transactions keep winning");
    if (answer.outcome === "read-only") {
      // This always throws, as its connection ends. After a switchover, a new one can write.
      await client.query("SELECT pg_terminate_backend(pg_backend_pid())").catch(() => {});
      throw new StartAgain("the database is read-only");
    }
    return { answer, began: rows[0].began };
  }
}

/** A query that a handler did not await must not run later, in another message's transaction. */
async function lend(client: PoolClient, use: (tx: PoolClient) => unknown): Promise<void> {
  let isOver = false;
  const tx = new Proxy(client, {
    get(_, name) {
      if (name === "release") return () => {};
      const value: unknown = Reflect.get(client, name);
      if (typeof value !== "function" || name === "constructor") return value;
      return (...parameters: unknown[]) => {
        if (isOver) throw new Error("the handler's transaction is over; await each query");
        return value.apply(client, parameters);
      };
    },
  });
  try {
    await use(tx);
  } finally {
    isOver = true;
  }
}

/** Fails where COMMIT would fail for the message's fault, or would report success and commit nothing. */
async function checkWork(client: PoolClient, began: string): Promise<void> {
  const results: unknown = await client.query(`SET CONSTRAINTS ALL IMMEDIATE; SELECT ${BEGAN}`).catch((cause) => {
    throw new Error("it returned, but one of its statements had failed, or a deferred constraint did", { cause });
  });
  if ((results as QueryResult[])[1]?.rows[0].began !== began) {
    throw new Error("it ended the transaction that it was given; use a savepoint, and no COMMIT or ROLLBACK");
  }
}
