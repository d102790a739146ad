// The download of a job's kernels, for a C program.

import { saveReply } from "../download.js";
import * as format from "../format.js";
import { action } from "./states.js";

/** `source` is the body of /v1/export. */
export function bundleButton(source) {
  return action("Download C bundle", async () => {
    const headers = await saveReply("v1/export", { method: "POST", body: JSON.stringify(source) });
    const [timed, untimed] = ["Measured", "Predicted"].map((kind) => Number(headers.get(`X-${kind}-Plans`)));
    return `Saved, with ${format.count(timed, "measured plan")}${untimed ? ` and ${untimed} predicted` : ""}.`;
  });
}
