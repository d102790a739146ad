// One shape's speed over time, with a series for each machine.

import * as format from "../format.js";
import { colour } from "../theme.js";
import { go } from "../urls.js";
import { errorBars, lines, plain, plot, wrapped } from "./plot.js";

const SERIES_COLOURS = ["measured", "matrix-b", "matrix-a", "danger", "muted"];
const MOST_WITH_ERROR_BARS = 200;

const LEAST_MARGIN_MS = 60_000; // around a single run, Plotly would show milliseconds

function timeRange(runs) {
  const [first, last] = [runs.at(-1), runs[0]].map((run) => Date.parse(run.created_at));
  const margin = Math.max((last - first) / 20, LEAST_MARGIN_MS);
  return [first - margin, last + margin].map(format.localTime);
}

export function timeline(runs) {
  const byMachine = Map.groupBy(runs.toReversed(), (run) => `${run.machine} (${run.cpu})`);
  const sparse = runs.length <= MOST_WITH_ERROR_BARS;

  function series([name, own], index) {
    const [color, y] = [colour(SERIES_COLOURS[index % SERIES_COLOURS.length]), own.map((run) => run.gops)];
    const bound = (field) => own.map((run) => (format.hasInterval(run) ? format.gopsOf(run, run[field]) : run.gops));
    return {
      name: wrapped(name, 36),
      type: "scatter",
      mode: sparse ? "lines+markers" : "markers",
      x: own.map((run) => format.localTime(run.created_at)),
      y,
      customdata: own.map((run) => run.id),
      error_y: { ...errorBars(y, bound("high_s"), bound("low_s"), color), visible: sparse },
      line: { color, width: 1 },
      marker: {
        color,
        size: own.map((run) => (run.kind === "tune" ? 13 : sparse ? 7 : 5)),
        symbol: own.map((run) => (run.kind === "tune" ? "star" : "circle")),
        line: { width: 0 },
        opacity: 1,
      },
      hovertext: own.map((run) => lines(format.gops(run.gops), run.label, run.kernel, format.when(run.created_at))),
    };
  }

  const label = `The speed of ${format.count(runs.length, "run")} over time. The table below lists them.`;
  return plot({ label, height: 340, onpoint: (id) => go(`history/run/${id}`) }, () => ({
    traces: [...byMachine].map(series),
    layout: {
      xaxis: { type: "date", range: timeRange(runs), title: plain(`Time in ${format.ZONE}`) },
      yaxis: { title: "GOP/s", rangemode: "tozero" },
      showlegend: true,
    },
  }));
}
