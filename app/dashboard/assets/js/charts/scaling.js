// A pass's predicted time against the number of threads, with a line for each CPU.

import * as format from "../format.js";
import { colour } from "../theme.js";
import { lines, plot, wrapped } from "./plot.js";

// Not teal, which is for what was measured.
const COLOURS = ["predicted", "matrix-b", "matrix-a", "matrix-c", "muted"];
const SYMBOLS = ["circle", "square", "diamond", "triangle-up"];

/** Each of `cpus` is { title, by_threads }. */
export function scalingChart(cpus) {
  const points = cpus.flatMap((cpu) => cpu.by_threads);
  const { unit, scale } = format.timeUnit(Math.min(...points.map((point) => point.predicted_s)));
  const series = ({ title, by_threads }, index) => ({
    name: wrapped(title, 36),
    type: "scatter",
    mode: "lines+markers",
    x: by_threads.map((point) => point.threads),
    y: by_threads.map((point) => point.predicted_s * scale),
    line: { color: colour(COLOURS[index % COLOURS.length]), width: 1.5, dash: "dash" },
    marker: { symbol: `${SYMBOLS[index % SYMBOLS.length]}-open`, size: 8 },
    hovertext: by_threads.map((point) =>
      lines(title, `≈ ${format.seconds(point.predicted_s)}, bound by ${point.bound}`),
    ),
  });

  return plot({ label: "Predicted time by threads. The table lists the points.", height: 320 }, () => ({
    traces: cpus.map(series),
    layout: {
      xaxis: { title: "Threads", type: "log", tickvals: [...new Set(points.map((point) => point.threads))] },
      yaxis: { title: `≈ ${unit} a pass`, type: "log", dtick: "D2", minorloglabels: "complete" },
      showlegend: true,
    },
  }));
}
