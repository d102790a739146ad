// Two machines' speeds against each other, a point for each product that both have timed.

import * as format from "../format.js";
import { colour } from "../theme.js";
import { lines, plot, wrapped } from "./plot.js";

const TITLE_WIDTH = 38; // characters that fit a phone

/** `pairs` are { a, b }, each a run. */
export function parityChart(pairs, nameA, nameB) {
  const top = 1.08 * pairs.reduce((most, { a, b }) => Math.max(most, a.gops, b.gops), 0);
  const label = `The speed of ${nameB} against that of ${nameA}. The table below lists the points.`;

  return plot({ label, height: 340 }, () => ({
    traces: [
      {
        type: "scatter",
        mode: "lines",
        x: [0, top],
        y: [0, top],
        line: { color: colour("line-strong"), width: 1 },
        hoverinfo: "skip",
      },
      {
        type: "scatter",
        mode: "markers",
        x: pairs.map(({ a }) => a.gops),
        y: pairs.map(({ b }) => b.gops),
        marker: { color: colour("measured"), size: 8, opacity: 0.8 },
        hovertext: pairs.map(({ a, b }) =>
          lines(format.shape(a), a.epilogue, `${nameA}: ${format.gops(a.gops)}`, `${nameB}: ${format.gops(b.gops)}`),
        ),
      },
    ],
    layout: {
      xaxis: { title: wrapped(`${nameA}, GOP/s`, TITLE_WIDTH), range: [0, top] },
      yaxis: { title: wrapped(`${nameB}, GOP/s`, TITLE_WIDTH), range: [0, top] },
    },
  }));
}
