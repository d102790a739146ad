// A model's tuning, while it runs and after.

import { post } from "../../api.js";
import { barChart } from "../../charts/bars.js";
import { h } from "../../dom.js";
import * as format from "../../format.js";
import { measured, measuredBadge } from "../../parts/figures.js";
import { jobPage } from "../../parts/job-page.js";
import { card, columns, linkButton } from "../../parts/layout.js";
import { action } from "../../parts/states.js";
import { numberColumn, table } from "../../parts/table.js";
import { go } from "../../urls.js";
import { phaseTitle, shapeColumns } from "./columns.js";
import { modelResult } from "./result.js";

const soFar = ({ activity, host }) => h("p", `${format.machine(host)}: ${activity ?? "done"}`);

const nameOf = (host) => `${format.machine(host)}, ${host.isa}`;

function productsCard(results) {
  const rows = results[0].shapes.map(({ shape }, index) => ({ shape, index }));
  const timeOn = ({ host, shapes }) =>
    numberColumn(
      nameOf(host),
      ({ index }) => shapes[index].after_s,
      (time) => measured(format.seconds(time)),
    );
  const label = "Products on each machine";
  const note = "The time of one call within its pass, after tuning.";
  return card(
    { title: label, note },
    table({ label, columns: [...shapeColumns(rows), ...results.map(timeOn)], rows, pageSize: 10 }),
  );
}

function compare(results) {
  const timed = results.flatMap(({ host, passes }) => passes.map((pass) => ({ host, ...pass })));
  const phaseCard = ([phase, passes]) => {
    const least = Math.min(...passes.map((pass) => pass.after_s));
    const { unit, scale } = format.timeUnit(least);
    const bars = passes.map(({ host, after_s }) => ({
      name: nameOf(host),
      value: after_s * scale,
      text: format.seconds(after_s),
      leads: after_s === least,
    }));
    const title = `${phaseTitle(phase)} on each machine`;
    return card({ title, aside: measuredBadge() }, barChart(`${unit} a pass, tuned; less is better`, bars));
  };
  return [columns([...Map.groupBy(timed, (pass) => pass.phase)].map(phaseCard)), productsCard(results)];
}

/** The same request goes on from the searches that an interrupted job had saved. */
function again(job) {
  if (job.state === "done") return linkButton("model", "Choose a model");
  return action("Resume", async () => go(`model/${(await post("v1/tune", job.request)).id}`), "button.primary");
}

const MODEL_TUNING = {
  jobKind: "tune_model",
  route: "v1/tune",
  title: (job) => `Tuning ${format.jobWork(job)}`,
  again,
  isWhole: (result) => "summary" in result,
  soFar,
  whole: modelResult,
  compare,
};

export const modelJob = (visit) => jobPage(MODEL_TUNING, visit);
