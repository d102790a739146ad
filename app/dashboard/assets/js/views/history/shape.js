// One product's speed over time.

import { get } from "../../api.js";
import { timeline } from "../../charts/timeline.js";
import { h } from "../../dom.js";
import * as format from "../../format.js";
import { measured, measuredBadge, stat, stats } from "../../parts/figures.js";
import { card, linkButton, pageHeader } from "../../parts/layout.js";
import { empty } from "../../parts/states.js";
import { remember } from "../../urls.js";
import { productOf, runTable } from "./run-table.js";

const MOST_DRAWN = 1000;

export async function oneShape({ query, signal }) {
  if (!(query.m && query.n && query.k)) {
    return [pageHeader("Speed over time"), empty("Choose a shape in the history.", linkButton("history", "All runs"))];
  }
  const product = productOf({ batch: 1, multi: 1, epilogue: "", weights: "warm", ...query });
  const [latest, fastest] = await Promise.all([
    get("v1/runs", { ...product, limit: MOST_DRAWN }, signal),
    get("v1/runs", { ...product, sort: "gops", limit: 1 }, signal),
  ]);
  const { m, n, k, batch, multi, epilogue, weights } = product;
  const header = pageHeader(
    `${format.shape(product)} over time`,
    `With ${weights} weights${epilogue && ` and ${epilogue}`}`,
    !epilogue && linkButton("try", "Open in Try", { m, n, k, batch, multi, cold: weights === "cold" }),
    linkButton("history", "All runs"),
  );
  if (!latest.total) return [header, empty("This product has not been timed. Enter it in Try, and press Run.")];

  const speed = (name, run) =>
    stat(name, measured(format.gops(run.gops)), `${run.machine}, ${format.when(run.created_at)}`);
  const cut = latest.total > MOST_DRAWN ? ` The latest ${format.whole(MOST_DRAWN)} are drawn.` : "";
  const chart = card(
    { title: "Speed", aside: measuredBadge(), note: `A star is a tuning's winner. Click a point to open it.${cut}` },
    stats(speed("Latest", latest.items[0]), speed("Fastest", fastest.items[0])),
    timeline(latest.items),
  );
  const onview = (view) => remember("history/shape", { ...product, ...view });
  const list = runTable({ query, signal, onview, ifNone: () => empty("Its runs have been deleted.") });
  await list.filter(product);
  return [header, h("div.stack", chart, list)];
}
