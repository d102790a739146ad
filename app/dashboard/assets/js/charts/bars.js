// A few measurements side by side, with their intervals.

import * as format from "../format.js";
import { colour } from "../theme.js";
import { errorBars, lines, plain, plot, wrapped } from "./plot.js";

const ROW_PX = 44;
const LINE_PX = 18;
const AXIS_PX = 60;
const NAME_WIDTHS = { narrow: 16, wide: 28 }; // characters

function rowHeight(bars) {
  const lineCounts = bars.map((bar) => wrapped(bar.name, NAME_WIDTHS.narrow).split("<br>").length);
  return Math.max(ROW_PX, LINE_PX * Math.max(...lineCounts));
}

/** The `low` and `high` of a bar of GOP/s; neither, if the timing has no interval. */
export function speedInterval(problem, timing) {
  if (!format.hasInterval(timing)) return {};
  return { low: format.gopsOf(problem, timing.high_s), high: format.gopsOf(problem, timing.low_s) };
}

/** A bar is { name, value, text, low?, high?, detail?, leads?, predicted? }. */
export function barChart(axisTitle, bars, height = AXIS_PX + rowHeight(bars) * bars.length) {
  const label = `${axisTitle}. ${bars.map((bar) => `${bar.name}: ${bar.text}`).join("; ")}`;
  const each = (value) => bars.map(value);
  const [places, values] = [each((_, index) => index), each((bar) => bar.value)];
  const [lows, highs] = [each((bar) => bar.low ?? bar.value), each((bar) => bar.high ?? bar.value)];

  return plot({ label, height }, ({ narrow }) => ({
    traces: [
      {
        type: "bar",
        orientation: "h",
        x: values,
        y: places,
        width: 0.56,
        marker: {
          color: each((bar) => colour(bar.predicted ? "predicted" : bar.leads ? "measured-bar" : "measured-soft")),
          pattern: { shape: each((bar) => (bar.predicted ? "/" : "")), size: 6, bgcolor: colour("surface") },
        },
        error_x: { ...errorBars(values, lows, highs), visible: bars.some((bar) => bar.low != null) },
        hovertext: each((bar) => lines(bar.name, bar.text, bar.detail)),
      },
    ],
    layout: {
      xaxis: {
        title: wrapped(axisTitle, narrow ? 26 : 80),
        range: [0, Math.max(...highs) * (narrow ? 1.7 : 1.25)],
        nticks: 6,
      },
      yaxis: {
        tickvals: places,
        ticktext: each((bar) => wrapped(bar.name, NAME_WIDTHS[narrow ? "narrow" : "wide"])),
        tickfont: { color: colour("text") },
        ticklabelstandoff: 8,
        range: [bars.length - 0.5, -0.5],
        showgrid: false,
        zeroline: false,
      },
      annotations: each((bar, index) => ({
        x: highs[index],
        y: index,
        text: bar.predicted ? `≈ ${plain(bar.text)}` : plain(bar.text),
        font: { color: colour(bar.predicted ? "predicted" : "text"), style: bar.predicted ? "italic" : "normal" },
        xanchor: "left",
        xshift: 6,
        showarrow: false,
      })),
    },
  }));
}
