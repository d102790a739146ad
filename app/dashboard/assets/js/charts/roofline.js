// A timed product under the limits that its machine's measured peak and bandwidth set.

import * as format from "../format.js";
import { colour } from "../theme.js";
import { lines, plot } from "./plot.js";

const logRange = (low, high) => [Math.log10(low), Math.log10(high)];

export function rooflineChart(roof, gops) {
  const [left, right] = [Math.min(roof.intensity, roof.ridge) / 5, Math.max(roof.intensity, roof.ridge) * 5];
  const limit = (intensity) => Math.min(roof.peak_gops, (intensity * roof.bytes_per_s) / 1e9);
  const corners = [left, roof.ridge, right];
  const label = `The winner reaches ${format.gops(gops)} of a limit of ${format.gops(roof.limit_gops)}.`;
  const note = (x, y, text, place) => ({ x: Math.log10(x), y: Math.log10(y), text, showarrow: false, ...place });

  return plot({ label }, () => ({
    traces: [
      {
        type: "scatter",
        mode: "lines",
        x: corners,
        y: corners.map(limit),
        line: { color: colour("muted"), width: 2 },
        hoverinfo: "skip",
      },
      {
        type: "scatter",
        mode: "markers",
        x: [roof.intensity],
        y: [gops],
        marker: { symbol: "star", size: 17, color: colour("measured") },
        hovertext: [lines(format.gops(gops), `${format.number(roof.intensity)} operations a byte`)],
      },
    ],
    layout: {
      xaxis: { title: "Operations a byte", type: "log", range: logRange(left, right), dtick: 1 },
      yaxis: {
        title: "GOP/s",
        type: "log",
        range: logRange(Math.min(limit(left), gops / 2), Math.max(roof.peak_gops, gops) * 1.6),
        dtick: "D2",
        minorloglabels: "complete",
      },
      annotations: [
        note(right, roof.peak_gops, `Peak, ${format.gops(roof.peak_gops)}`, { xanchor: "right", yanchor: "bottom" }),
        note(left * 1.4, limit(left * 1.4), format.bandwidth(roof.bytes_per_s), { xanchor: "left", xshift: 10 }),
        note(roof.intensity, gops, format.gops(gops), { yanchor: "top", yshift: -10, font: { color: colour("text") } }),
      ],
    },
  }));
}
