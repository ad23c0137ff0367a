/** What shipping does with each event. */

import type { ValidateFunction } from "ajv";

import type { OrderPlaced } from "./generated/order/OrderPlaced.v2.js";
import orderPlacedSchema from "./generated/order/OrderPlaced.v2.json" with { type: "json" };
import type { OrderStatusChanged } from "./generated/order/OrderStatusChanged.v1.js";
import statusChangedSchema from "./generated/order/OrderStatusChanged.v1.json" with { type: "json" };
import { ajv } from "./validator.js";

const isEnvelope = ajv.compile<{ type: string; version: number }>({
  type: "object",
  properties: { type: { type: "string" }, version: { type: "integer" } },
  required: ["type", "version"],
});
const isOrderPlaced = ajv.compile<OrderPlaced>(orderPlacedSchema);
const isStatusChanged = ajv.compile<OrderStatusChanged>(statusChangedSchema);

/** Returns the warehouse's instruction, if the event calls for one. Throws if it cannot be read. */
export function instruction(payload: unknown): string | undefined {
  const { type, version } = checked(isEnvelope, payload);
  switch (type) {
    case "OrderPlaced":
      // The shop sends each order in both versions. A later one fails the check of `version`.
      return version === 1 ? undefined : pick(checked(isOrderPlaced, payload));
    case "OrderStatusChanged":
      return follow(checked(isStatusChanged, payload));
    default:
      return undefined;
  }
}

function pick(order: OrderPlaced): string {
  const items = order.lines.map((line) => `${line.quantity} x ${line.sku}`).join(", ");
  return `${order.orderId}: pick ${items} for ${order.shipTo?.city ?? "collection"}`;
}

function follow({ orderId, status }: OrderStatusChanged): string | undefined {
  switch (status) {
    case "paid":
      return `${orderId}: send`;
    case "cancelled":
      return `${orderId}: put back`;
    case "placed":
    case "shipped":
      return undefined;
  }
}

function checked<T>(validate: ValidateFunction<T>, payload: unknown): T {
  if (!validate(payload)) {
    throw new Error(ajv.errorsText(validate.errors, { dataVar: "payload" }));
  }
  return payload;
}
