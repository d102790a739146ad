// What to ship: kernels for a C program, for a target that the user chooses and that the download names.

import { fill, h } from "../dom.js";
import { filename, saveReply } from "../download.js";
import * as format from "../format.js";
import { answerSlot } from "../forms/answer.js";
import { select, wholeField } from "../forms/fields.js";
import { formOf } from "../forms/form.js";
import { withoutBlanks } from "../urls.js";
import { cpuChoice } from "./cpu-choice.js";
import { card } from "./layout.js";

const SYSTEMS = { "": "The CPU's usual", linux: "Linux", android: "Android", macos: "macOS" };

const targetIn = (headers) =>
  ["Cpu", "Arch", "System"].map((part) => decodeURIComponent(headers.get(`X-Target-${part}`)));

async function download(request, signal) {
  const options = { method: "POST", body: JSON.stringify(request), signal };
  const headers = await saveReply("v1/export", options, (own) => filename("kernels", ...targetIn(own), "zip"));
  const [cpu, arch, system] = targetIn(headers);
  const [timed, untimed] = ["Measured", "Predicted"].map((kind) => Number(headers.get(`X-${kind}-Plans`)));
  const plans = `${format.count(timed, "measured plan")}${untimed ? ` and ${untimed} predicted` : ""}`;
  return h("p", { role: "status" }, `Saved, with ${plans}, for ${cpu} (${arch}, ${SYSTEMS[system] ?? system}).`);
}

/**
 * `source()` is the body of /v1/export, without its target. `timedOn` is the machine whose winners it holds, if any.
 * `cpu` is the preset to offer first, and the card's `offer(cpu)` changes that.
 */
export function shipCard({ title = "Ship", source, timedOn, cpu, cpus, signal }) {
  const own = timedOn ?? cpus.host;
  const ownText = `${timedOn ? "As timed" : "This host"}: ${own.cpu}`;
  const target = cpuChoice({ label: "Target CPU", own: ownText, value: cpu }, cpus);
  const fields = [target, select("system", "System", Object.entries(SYSTEMS)), wholeField("threads", "Most threads")];
  const [meaning, saved] = [h("p"), answerSlot()];

  function explain() {
    const preset = cpus.named(target.text());
    const plans = !timedOn
      ? "Plans are predicted, unless a stored winner was timed on such a CPU."
      : preset
        ? `The timings hold only for a CPU like ${own.cpu}. For any other, the plans are predicted.`
        : "It has each winner that was timed there.";
    fill(meaning, h("b", `${(preset ?? own).arch} code for ${preset?.title ?? own.cpu}.`), ` ${plans}`);
  }

  function offer(name = "") {
    if (name === (cpu ?? "")) return;
    target.input.value = cpu = name;
    saved.review();
    explain();
  }

  const ask = (chosen, signal) => download({ ...source(), ...withoutBlanks(chosen) }, signal);
  const actions = [{ label: "Download C bundle", doing: "Compiling the kernels…", ask, into: saved, isMinor: true }];
  const form = formOf({ selector: "form.inline", label: "Target", fields, signal, actions }, fields);
  form.addEventListener("input", explain);
  explain();
  return Object.assign(card({ title }, meaning, form, saved), { offer });
}

/** The card for one machine's `result` of a job. */
export function shipResult(result, job, { query, cpus, signal }) {
  const source = () => (job.result === result ? { job: job.id } : { tuning: result });
  return shipCard({ source, timedOn: result.host, cpu: query.target, cpus, signal });
}
