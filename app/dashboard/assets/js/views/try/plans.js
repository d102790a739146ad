// The plans for the form's shape, and the pictures of the chosen one.

import { fill, h } from "../../dom.js";
import * as format from "../../format.js";
import { predicted, predictedBadge } from "../../parts/figures.js";
import { card, facts, notes } from "../../parts/layout.js";
import { planPictures } from "../../parts/plan-pictures.js";
import { planFacts } from "../../parts/timed-run.js";

const RULES = {
  tuned: ["Stored winner", "From a tuning on this host"],
  model: ["gemmtune", "The cost model's choice"],
  arm_gemm: ["arm_gemm", "The whole K, and n from L2"],
  arm_gemm_l1: ["arm_gemm, L1", "k from L1, and n from L2"],
};

const WARM =
  "These times assume that the call before left the weights in cache, as far as they fit. " +
  "In a model larger than the caches it does not: tick Cold under Options.";

export function plansPanel(rule, onchoice) {
  let picked = Object.hasOwn(RULES, rule) ? rule : null;
  let reply;
  // As in a run, a stored winner comes first.
  const chosen = () => [picked, "tuned", "model"].find((name) => reply.plans[name]);

  function choose(name) {
    picked = name;
    showChosen();
    onchoice();
  }

  // The radio buttons outlive each reply, so that one which has the focus keeps it.
  const figures = Object.fromEntries(Object.keys(RULES).map((name) => [name, h("span.figures")]));
  const options = Object.entries(RULES).map(([name, [title, meaning]]) =>
    h(
      "label.plan",
      { "data-rule": name },
      h("span.title", h("input", { type: "radio", name: "rule", onchange: () => choose(name) }), title),
      h("span.note", meaning),
      figures[name],
    ),
  );
  const [badge, details, pictures] = [h("span"), h("div.stack"), h("div")];
  const choices = h("div.plans", { role: "radiogroup", "aria-label": "Plan" }, options);

  function showChosen() {
    const { problem, cpu, roofline } = reply;
    const plan = reply.plans[chosen()];
    const { Kernel, Threads, Order } = planFacts(plan);
    fill(
      details,
      facts({
        Kernel,
        Threads,
        Order,
        "Packed B": format.bytes(plan.packed_bytes),
        Scratch: format.bytes(plan.scratch_bytes),
        "Read from memory": predicted(format.bytes(plan.traffic.memory_bytes)),
        "Roofline limit": roofline && [predicted(format.gops(roofline.limit_gops)), `, by ${roofline.bound}`],
      }),
      notes([...plan.warnings, ...reply.notes, reply.weights === "warm" && WARM].filter(Boolean).map(format.sentence)),
    );
    fill(pictures, planPictures(problem, plan, cpu));
  }

  /** `winner` is the plan that /v1/records/find gave, if any. */
  function show(newer, winner) {
    reply = { ...newer, plans: { ...newer.plans, tuned: winner } };
    for (const option of options) {
      const [name, plan] = [option.dataset.rule, reply.plans[option.dataset.rule]];
      option.hidden = !plan;
      option.querySelector("input").checked = name === chosen();
      if (plan)
        fill(
          figures[name],
          h("span.value", predicted(format.seconds(plan.predicted_s))),
          h("span.blocks", planFacts(plan).Blocks),
        );
    }
    fill(badge, predictedBadge(`${reply.cpu.cpu}, with ${reply.weights} weights`));
    showChosen();
  }

  /** What Run must ask for to get the chosen plan. With no rule it takes the winner, or else the cost model's plan. */
  const ruleToRun = () => (chosen() === (reply.plans.tuned ? "tuned" : "model") ? null : chosen());

  const panel = h("div.stack", card({ title: "Plans", aside: badge }, choices, details), pictures);
  return Object.assign(panel, { show, picked: () => picked, rule: () => reply && ruleToRun() });
}
