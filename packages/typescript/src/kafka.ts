/** The consumer loop on `@platformatic/kafka`. An offset is committed only after its message's outcome is. */

import {
  Admin,
  type CommitOptionsPartition,
  Consumer,
  type ConsumerOptions,
  type GroupOptions,
  ListOffsetTimestamps,
  type Message as KafkaMessage,
} from "@platformatic/kafka";

import type { Dispatcher } from "./dispatcher.js";
import { causes, describe, hasCode, InboxError } from "./errors.js";
import type { Message } from "./message.js";
import { backoff, keepRetrying, pause } from "./retrying.js";

const COMMIT_INTERVAL_MS = 1000;
/** A topic appears with its first event, and may be given more partitions. */
const TOPICS_INTERVAL_MS = 5000;

type ClientOptions = ConsumerOptions<Buffer, Buffer, Buffer, Buffer>;
type KafkaRecord = KafkaMessage<Buffer | undefined, Buffer | undefined, Buffer | undefined, Buffer | undefined>;

export interface KafkaOptions {
  /** `host:port`, separated by commas. */
  brokers: string | string[];
  /** The default is the topics of the dispatcher's handlers. */
  topics?: string[];
  /** Ends the loop. The default is SIGINT or SIGTERM. */
  signal?: AbortSignal;
  /** The client's own options, such as `tls`, `sasl`, `sessionTimeout` and `groupId`, which is the consumer's id. */
  client?: Partial<Omit<ClientOptions, "autocommit" | "deserializers" | "registry" | "groupProtocol">> & GroupOptions;
}

/**
 * Feeds a dispatcher from Kafka until it is told to stop, and then finishes the message in hand.
 * A new group starts at the earliest offset.
 *
 * It throws if it cannot start, at a compression that it lacks, or at a message that the dispatcher stops on.
 * It waits out an inbox that is not migrated, and outages of Kafka and PostgreSQL.
 */
export async function run(dispatcher: Dispatcher, options: KafkaOptions): Promise<void> {
  const topics = [...new Set(options.topics ?? dispatcher.topics)];
  if (topics.length === 0) throw new Error("there is no topic to read; add a handler");
  const brokers = [options.brokers]
    .flat()
    .flatMap((list) => list.split(",").map((it) => it.trim()))
    .filter(Boolean);
  if (brokers.length === 0) throw new Error("there is no broker to read from; set `brokers` to host:port");
  const client = {
    clientId: dispatcher.consumer,
    groupId: dispatcher.consumer,
    sessionTimeout: 20_000,
    maxWaitTime: 500,
    ...options.client,
    bootstrapBrokers: brokers,
    autocommit: false,
  };

  const stop = new AbortController();
  const onSignal = () => stop.abort();
  if (!options.signal) process.once("SIGINT", onSignal).once("SIGTERM", onSignal);
  const signal = AbortSignal.any([stop.signal, options.signal ?? stop.signal]);
  let retrying: Promise<void> | undefined;
  try {
    // It joins its group only afterwards, so it takes no partition from an instance that works.
    await waitForInbox(dispatcher, signal);
    retrying = keepRetrying(dispatcher, signal);
    for (let failures = 0; !signal.aborted;) {
      const session = new Session(dispatcher, client, signal);
      const failure = await session.run(topics);
      failures = failure === undefined ? 0 : session.hasSettled ? 1 : failures + 1;
      if (hasCode(failure, ["PLT_KFK_UNSUPPORTED_COMPRESSION"])) {
        throw new Error("cannot decode a batch of records; zstd needs Node.js 22.15 or later", { cause: failure });
      }
      if (failures === 0 || signal.aborted) continue;
      dispatcher.logger.warn(`will connect to Kafka again: ${describe(failure)}`);
      await pause(backoff(failures), signal);
    }
  } finally {
    stop.abort();
    process.off("SIGINT", onSignal).off("SIGTERM", onSignal);
    await retrying;
  }
}

/** An outage is an error only at first, when it is most likely a wrong address. */
async function waitForInbox(dispatcher: Dispatcher, signal: AbortSignal): Promise<void> {
  for (let polls = 0; !signal.aborted; polls++) {
    try {
      return await dispatcher.start();
    } catch (error) {
      const code = error instanceof InboxError && error.code;
      if (code !== "not-migrated" && !(code === "outage" && polls > 0)) throw error;
      if (polls % 30 === 0) dispatcher.logger.warn(`waiting for the inbox's migration: ${describe(error)}`);
    }
    await pause(1000, signal);
  }
}

/** One membership of the group. After any fault of the client, a new one starts from the committed offsets. */
class Session {
  hasSettled = false;
  readonly #dispatcher: Dispatcher;
  readonly #consumer: Consumer;
  readonly #admin: Admin;
  readonly #end = new AbortController();
  readonly #signal: AbortSignal;
  /** The offsets to commit, by topic and partition. */
  readonly #settled = new Map<string, CommitOptionsPartition>();
  #failure: unknown;

  constructor(dispatcher: Dispatcher, client: ClientOptions, signal: AbortSignal) {
    this.#dispatcher = dispatcher;
    this.#signal = AbortSignal.any([signal, this.#end.signal]);
    this.#consumer = new Consumer(client);
    this.#admin = new Admin(client);
    this.#admin.on("error", (error) => this.#fail(error));
    this.#consumer.on("error", (error) => this.#fail(error));
    // The client sends no more heartbeats after one has failed.
    this.#consumer.on("consumer:heartbeat:error", ({ error }) => this.#fail(error));
  }

  /** Returns the client's fault, if one ended it. Throws only the dispatcher's errors. */
  async run(wanted: string[]): Promise<unknown> {
    try {
      const found = await this.#unlessEnded(this.#partitionCounts(wanted));
      for (const topic of wanted.filter((it) => !found.has(it))) {
        this.#dispatcher.logger.warn(`waiting for the topic ${topic}, which does not exist or may not be read`);
      }
      void this.#every(TOPICS_INTERVAL_MS, async () => {
        if (String([...(await this.#partitionCounts(wanted))]) !== String([...found])) this.#end.abort();
      });
      void this.#every(COMMIT_INTERVAL_MS, () => this.#commit());
      await (found.size > 0 ? this.#consume([...found.keys()]) : this.#unlessEnded(new Promise(() => {})));
    } catch (error) {
      if (error instanceof InboxError) throw error;
      this.#fail(error);
    } finally {
      this.#end.abort();
      await this.#close();
    }
    return this.#failure;
  }

  async #consume(topics: string[]): Promise<void> {
    const stream = await this.#unlessEnded(
      this.#consumer.consume({ topics, mode: "committed", fallbackMode: "earliest" }),
    );
    stream.on("error", (error) => this.#fail(error));
    const destroy = () => stream.destroy();
    this.#signal.addEventListener("abort", destroy);
    try {
      for await (const record of stream) {
        if (!(await this.#settle(toMessage(record)))) return;
        const { topic, partition, offset } = record;
        this.#settled.set(`${topic} ${partition}`, { topic, partition, offset: offset + 1n, leaderEpoch: -1 });
        this.hasSettled = true;
      }
    } finally {
      destroy();
    }
  }

  /** Returns false if the session ended first. */
  async #settle(message: Message): Promise<boolean> {
    for (let failures = 1; !this.#signal.aborted; failures++) {
      try {
        await this.#dispatcher.dispatch(message);
        return true;
      } catch (error) {
        if (!(error instanceof InboxError) || error.code === "unhandled" || error.code === "not-set-up") throw error;
        this.#dispatcher.logger.warn(`will retry ${message.origin}: ${describe(error)}`);
        // The inbox then has the message, holds its key and times the retries. This client cannot pause
        // one partition, so waiting here would hold up all of them.
        if (error.mayAcknowledge) return true;
      }
      await pause(backoff(failures), this.#signal);
    }
    return false;
  }

  async #commit(): Promise<void> {
    const isAssigned = ({ topic, partition }: CommitOptionsPartition) =>
      this.#consumer.assignments?.some((it) => it.topic === topic && it.partitions.includes(partition));
    const settled = new Map(this.#settled);
    const offsets = [...settled.values()].filter(isAssigned);
    try {
      if (offsets.length > 0) await this.#consumer.commit({ offsets });
      for (const [partition, offset] of settled)
        if (this.#settled.get(partition) === offset) this.#settled.delete(partition);
    } catch (error) {
      // It fails during a rebalance, and a new session would start another. The next commit makes up for it.
      this.#dispatcher.logger.warn(`cannot commit offsets for now: ${describe(error)}`);
    }
  }

  /** The client only fails at an offset that the log no longer has. This moves each such one to the earliest. */
  async #resetOffsets(): Promise<void> {
    const assignments = this.#consumer.assignments ?? [];
    const topics = assignments.map(({ topic }) => topic);
    const committed = await this.#consumer.listCommittedOffsets({ topics: assignments });
    const first = await this.#consumer.listOffsets({ topics, timestamp: ListOffsetTimestamps.EARLIEST });
    const last = await this.#consumer.listOffsets({ topics, timestamp: ListOffsetTimestamps.LATEST });
    for (const { topic, partitions } of assignments) {
      for (const partition of partitions) {
        const [at = -1n, offset = 0n, end = at] = [committed, first, last].map((all) => all.get(topic)?.[partition]);
        if (at < 0n || (offset <= at && at <= end)) continue;
        this.#dispatcher.logger.warn(`${topic}[${partition}] no longer has offset ${at}; going on from ${offset}`);
        await this.#consumer.commit({ offsets: [{ topic, partition, offset, leaderEpoch: -1 }] });
      }
    }
  }

  async #partitionCounts(wanted: string[]): Promise<Map<string, number>> {
    const listed = await this.#admin.listTopics();
    const topics = wanted.filter((topic) => listed.includes(topic));
    const metadata = topics.length > 0 ? await this.#admin.metadata({ topics, forceUpdate: true }) : undefined;
    return new Map(topics.map((topic) => [topic, metadata?.topics.get(topic)?.partitionsCount ?? 0]));
  }

  async #every(milliseconds: number, task: () => Promise<void>): Promise<void> {
    for (;;) {
      await pause(milliseconds, this.#signal);
      if (this.#signal.aborted) return;
      await task().catch((error: unknown) => this.#fail(error));
    }
  }

  /** Joining a group can take a minute, and a shutdown does not wait for it. */
  #unlessEnded<T>(promise: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.#signal.aborted) reject(this.#signal.reason);
      this.#signal.addEventListener("abort", () => reject(this.#signal.reason));
      promise.then(resolve, reject);
    });
  }

  #fail(error: unknown): void {
    if (!this.#signal.aborted) this.#failure = error;
    this.#end.abort();
  }

  async #close(): Promise<void> {
    const warn = (error: unknown) => this.#dispatcher.logger.warn(`cannot leave the group cleanly: ${describe(error)}`);
    await this.#commit();
    const isOutOfRange = causes(this.#failure).some(
      (it) => (it as { apiId?: string })?.apiId === "OFFSET_OUT_OF_RANGE",
    );
    if (isOutOfRange) await this.#resetOffsets().catch(warn);
    await this.#admin.close().catch(warn);
    const leave = async () => this.#consumer.close(true);
    await leave().catch(async (error: unknown) => {
      warn(error);
      // The client stays open if it cannot tell the broker that it leaves.
      this.#consumer.memberId = null;
      await leave().catch(warn);
    });
  }
}

function toMessage({ topic, partition, offset, key, value, headers }: KafkaRecord): Message {
  const named = [...headers].map(([name, bytes]) => [name?.toString() ?? "", bytes]);
  return {
    topic,
    key,
    payload: value ?? "",
    headers: Object.fromEntries(named),
    origin: `${topic}[${partition}]@${offset}`,
  };
}
