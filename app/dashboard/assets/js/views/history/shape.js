// One product's speed over time.

import { get } from "../../api.js";
import { timeline } from "../../charts/timeline.js";
import { h } from "../../dom.js";
import * as format from "../../format.js";
import { measured, measuredBadge, stat, stats } from "../../parts/figures.js";
import { card, linkButton, pageHeader } from "../../parts/layout.js";
import { empty } from "../../parts/states.js";
import { storedList } from "../../parts/stored-list.js";
import { tryButton } from "../../parts/try-link.js";
import { remember } from "../../urls.js";
import { productOf, RUNS } from "./run-table.js";
import { settingsOf } from "./run.js";

const MOST_DRAWN = 1000;

export async function oneShape({ query, signal }) {
  if (!(query.m && query.n && query.k)) {
    return [pageHeader("Speed over time"), empty("Choose a shape in the history.", linkButton("history", "All runs"))];
  }
  const product = productOf({ batch: 1, multi: 1, epilogue: "", types: "", weights: "warm", ...query });
  const [latest, fastest] = await Promise.all([
    get("v1/runs", { ...product, limit: MOST_DRAWN }, signal),
    get("v1/runs", { ...product, sort: "gops", limit: 1 }, signal),
  ]);
  const newest = latest.total > 0 && (await get(`v1/runs/${latest.items[0].id}`, {}, signal));
  const { epilogue, types, weights } = product;
  const header = pageHeader(
    `${format.shape(product)} over time`,
    `${types && `${types}. `}With ${weights} weights${epilogue && ` and ${epilogue}`}`,
    tryButton(newest.request ?? settingsOf(product), newest.kind),
    linkButton("history", "All runs"),
  );
  if (!latest.total) return [header, empty("This product has not been timed. Enter it in Try, and press Run.")];

  const speed = (name, run) =>
    stat(name, measured(format.gops(run.gops)), `${run.machine}, ${format.whenAndZone(run.created_at)}`);
  const cut = latest.total > MOST_DRAWN ? ` The latest ${format.whole(MOST_DRAWN)} are drawn.` : "";
  const chart = card(
    { title: "Speed", aside: measuredBadge(), note: `A star is a tuning's winner. Click a point to open it.${cut}` },
    stats(speed("Latest", latest.items[0]), speed("Fastest", fastest.items[0])),
    timeline(latest.items),
  );
  const onview = (view) => remember("history/shape", { ...product, ...view });
  const list = storedList(RUNS, { query, signal, onview, ifNone: () => empty("Its runs have been deleted.") });
  await list.filter(product);
  return [
    header,
    h("div.stack", chart, card({ title: format.count(latest.total, "run"), note: format.ZONE_NOTE }, list)),
  ];
}
