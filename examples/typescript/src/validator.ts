import { Ajv2020 } from "ajv/dist/2020.js";
import formats from "ajv-formats";

/** Ajv in strict mode, which refuses any keyword or format that it has not been told of. */
export const ajv = new Ajv2020({ strict: true, allowUnionTypes: true });
ajv.addVocabulary(["x-outbox", "x-extensible-enum", "x-unknown-variant"]);
formats.default(ajv);
// Formats outside the standard, from `IpAddr`, chrono and jiff.
for (const format of ["ip", "partial-date-time", "partial-time", "zoned-date-time"]) {
  ajv.addFormat(format, true);
}
