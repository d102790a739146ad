// How much each product's time changed, with its interval, against the band that is tolerated.

import * as format from "../format.js";
import { colour } from "../theme.js";
import { errorBars, lines, plot, wrapped } from "./plot.js";

const ROW_PX = 58;
const AXIS_PX = 60;
const COLOURS = { slower: "danger", faster: "measured" };

/** `pairs` are those of /v1/compare. */
export function changeChart(pairs, tolerance) {
  const percents = (bound) => pairs.map(({ ratio }) => 100 * (ratio[bound] - 1));
  const places = pairs.map((_, index) => index);
  const label = "The change in each product's time. The table below lists them.";
  const band = { type: "rect", x0: -100 * tolerance, x1: 100 * tolerance, yref: "paper", y0: 0, y1: 1, layer: "below" };

  return plot({ label, height: AXIS_PX + ROW_PX * pairs.length }, ({ narrow }) => ({
    traces: [
      {
        type: "scatter",
        mode: "markers",
        x: percents("median"),
        y: places,
        error_x: errorBars(percents("median"), percents("low"), percents("high")),
        marker: { size: 11, color: pairs.map((pair) => colour(COLOURS[pair.verdict] ?? "muted")) },
        hovertext: pairs.map((pair) => lines(pair.work, `${format.times(pair.ratio.median)}: ${pair.verdict}`)),
      },
    ],
    layout: {
      shapes: [{ ...band, fillcolor: colour("accent-wash"), line: { width: 0 } }],
      xaxis: { title: "Change in time", ticksuffix: "%", nticks: 6 },
      yaxis: {
        tickvals: places,
        ticktext: pairs.map((pair) => wrapped(pair.work, narrow ? 20 : 50)),
        range: [pairs.length - 0.5, -0.5],
        zeroline: false,
      },
    },
  }));
}
