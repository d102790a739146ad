// A model's tuning, while it runs and after.

import { barChart } from "../../charts/bars.js";
import { h } from "../../dom.js";
import * as format from "../../format.js";
import { measuredBadge } from "../../parts/figures.js";
import { jobPage } from "../../parts/job-page.js";
import { card, columns, link } from "../../parts/layout.js";
import { modelResult, phaseTitle } from "./result.js";

const soFar = ({ activity, host }) => h("p", `${format.machine(host)}: ${activity ?? "done"}`);

function compare(results) {
  const timed = results.flatMap(({ host, passes }) => passes.map((pass) => ({ host, ...pass })));
  const phaseCard = ([phase, passes]) => {
    const least = Math.min(...passes.map((pass) => pass.after_s));
    const { unit, scale } = format.timeUnit(least);
    const bars = passes.map(({ host, after_s }) => ({
      name: `${format.machine(host)}, ${host.isa}`,
      value: after_s * scale,
      text: format.seconds(after_s),
      leads: after_s === least,
    }));
    const title = `${phaseTitle(phase)} on each machine`;
    return card({ title, aside: measuredBadge() }, barChart(`${unit} a pass, tuned; less is better`, bars));
  };
  return columns([...Map.groupBy(timed, (pass) => pass.phase)].map(phaseCard));
}

const MODEL_TUNING = {
  jobKind: "tune_model",
  title: (job) => `Tuning ${format.count(job.request.shapes.length, "shape")}`,
  start: () => link("model", "Choose a model"),
  isWhole: (result) => "summary" in result,
  soFar,
  whole: modelResult,
  compare,
};

export const modelJob = (visit) => jobPage(MODEL_TUNING, visit);
