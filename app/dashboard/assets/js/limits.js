// The service's limits, in a user's words and not in those of its settings.

import { bytes, whole } from "./format.js";

const WORDS = {
  max_memory_bytes: (value, most) => `this needs ${bytes(value)} of memory, and the service allows ${bytes(most)}`,
  max_macs: (value, most) => `this has ${whole(value)} multiply-adds, and the service allows ${whole(most)}`,
  max_body_bytes: (value, most) => `this is larger than the ${bytes(most)} that the service takes`,
  max_shapes: (value, most) => `these are ${whole(value)} shapes, and the service takes ${whole(most)} at once`,
  max_bundle_plans: (value, most) => `these are ${whole(value)} plans, and a bundle holds ${whole(most)}`,
  max_queue: (value, most) => `the service holds at most ${whole(most)} jobs that have not ended`,
};
const inGeneral = (value, most) => `${whole(value)} is past the limit of ${whole(most)}`;

/** `of` names the part of the request that is past the limit, where there are several. */
export function limitInWords({ name, value, most, of }) {
  return `${of ? `${of}: ` : ""}${(WORDS[name] ?? inGeneral)(value, most)}`;
}
