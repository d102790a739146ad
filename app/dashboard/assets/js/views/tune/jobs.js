// Tune: the tunings of single shapes.

import { jobList } from "../../parts/job-list.js";
import { linkButton, pageHeader } from "../../parts/layout.js";
import { empty } from "../../parts/states.js";

export async function tuneJobs(visit) {
  const ifNone = () => empty("No shape has been tuned yet. Enter one in Try, and press Tune.");
  const list = await jobList({ title: "Tunings", kind: "tune", path: "tune", ifNone }, visit);
  const subtitle = "Searches for one shape's fastest plan. Later runs on the same machine use the winner.";
  return [pageHeader("Tune", subtitle, linkButton("try", "Tune a shape")), list];
}
