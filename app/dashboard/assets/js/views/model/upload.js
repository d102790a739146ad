// Model: reads a file's products, and lists the models tuned before.

import { h } from "../../dom.js";
import { loadCpus } from "../../parts/cpu-choice.js";
import { liveWorkers } from "../../parts/fleet-choice.js";
import { jobList } from "../../parts/job-list.js";
import { pageHeader } from "../../parts/layout.js";
import { modelFile } from "../../parts/model-file.js";
import { listingCards } from "./shapes.js";

export async function modelUpload({ query, signal }) {
  const [cpus, workers, ...jobs] = await Promise.all([
    loadCpus(signal),
    liveWorkers(signal),
    jobList({ title: "Tuned models", kind: "tune_model", path: "model" }, { query, signal }),
    jobList({ title: "Models optimized for ONNX Runtime", kind: "optimize" }, { signal }),
  ]);
  const file = modelFile((listing) => listingCards(listing, { cpus, workers, signal }), signal);
  return [
    pageHeader("Model", "Find the products in a model, see where its time goes, and tune them all."),
    h("div.stack", file, jobs),
  ];
}
