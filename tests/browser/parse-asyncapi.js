// Parses a file with the official AsyncAPI parser, and prints what it understood as JSON.
import { fromFile, Parser } from "@asyncapi/parser";

const WARNING = 1;

const { document, diagnostics } = await fromFile(new Parser(), process.argv[2]).parse();
const complaints = diagnostics
  .filter(({ severity }) => severity <= WARNING)
  .map(({ code, message, path }) => `${code} at ${path.join("/")}: ${message}`);
const channels = (document?.channels().all() ?? []).map((channel) => ({
  address: channel.address(),
  topic: channel.bindings().get("kafka")?.json().topic,
  messages: channel.messages().all().map((message) => ({
    id: message.id(),
    headers: Object.keys(message.headers()?.properties() ?? {}),
    fields: Object.keys(message.payload()?.properties() ?? {}),
    key: message.bindings().get("kafka")?.json().key?.type,
  })),
}));
console.log(JSON.stringify({ parsed: document !== undefined, complaints, channels }));
