import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

import { keepRetrying, migrateInbox, WebhookError, WebhookVerifier } from "outbox-contracts";

import { pool, shipping, TABLES } from "./shipping.js";

const verifier = new WebhookVerifier(process.env.OUTBOX_WEBHOOK_SECRET ?? "", { headers: ["tenant"] });

await migrateInbox(pool);
await pool.query(TABLES);
await shipping.retryAll(); // This build may have mended what an earlier one failed on.

createServer(async (request, response) => {
  try {
    await shipping.dispatch(verifier.verify(request.headers, await buffer(request)));
    response.writeHead(204).end();
  } catch (error) {
    console.error(error);
    response.writeHead(error instanceof WebhookError ? error.status : 500).end();
  }
}).listen(Number(process.env.PORT), "127.0.0.1");

await keepRetrying(shipping);
