// The way back to Try, with all the settings of a request to /v1/run or /v1/tune.

import { withoutBlanks } from "../urls.js";
import { linkButton } from "./layout.js";

const asJson = (value) => (Object.keys(value ?? {}).length ? JSON.stringify(value) : null);

/** `kind` is run or tune. Their `cpu` and `budget_s` mean different things, so Try has a field for each. */
export function tryQuery({ epilogue, plan, quant, space, cpu, budget_s, b_dtype, ...plain }, kind) {
  const { rule, ...overrides } = plan ?? {};
  const more = withoutBlanks({ quant, space, plan: asJson(overrides) && overrides });
  const own = kind === "tune" ? { worker: cpu, budget_s } : { cpu, run_s: budget_s };
  return { encoding: b_dtype, ...plain, ...own, plan: rule, steps: asJson(epilogue), more: asJson(more) };
}

export const tryButton = (request, kind) => linkButton("try", "Open in Try", tryQuery(request, kind));
