// The speed of each pair of k and n blocks that a tuning timed.

import * as format from "../format.js";
import { colour } from "../theme.js";
import { lines, plot } from "./plot.js";

const ascending = (values) => [...new Set(values)].sort((a, b) => a - b);

/** The winner stands for its own cell. Any other cell shows its fastest plan. */
function cellsOf(trials) {
  const cells = new Map();
  const rank = (trial) => (trial.status === "winner" ? 0 : trial.median_s);
  for (const trial of trials.filter((each) => each.median_s).sort((a, b) => rank(b) - rank(a))) {
    cells.set(format.blocks(trial.plan), trial);
  }
  return cells;
}

/** How many pairs of blocks were timed, of all that the search meant to time. */
export function coverageOf(trials) {
  const wanted = trials.filter((trial) => trial.median_s || trial.status === "skipped");
  return { timed: cellsOf(trials).size, all: new Set(wanted.map((trial) => format.blocks(trial.plan))).size };
}

export function heatMap({ problem, trials, best, ties }) {
  const cells = cellsOf(trials);
  const plans = trials.map((trial) => trial.plan); // so that the axes also show what was not timed
  const [ks, ns] = [ascending(plans.map((plan) => plan.k_block)), ascending(plans.map((plan) => plan.n_block))];
  const speed = (trial) => format.gopsOf(problem, trial.median_s);
  const grid = (value) =>
    ks.map((k_block) =>
      ns.map((n_block) => {
        const trial = cells.get(format.blocks({ k_block, n_block }));
        return trial ? value(trial) : null;
      }),
    );
  const marks = (name, timed, symbol, size) => ({
    name,
    type: "scatter",
    mode: "markers",
    x: timed.map(({ plan }) => String(plan.n_block)),
    y: timed.map(({ plan }) => String(plan.k_block)),
    marker: { symbol, size, color: "#fff", line: { color: "#111", width: 1.25 } },
    hoverinfo: "skip",
  });
  const axis = (title, values) => ({
    title,
    type: "category",
    categoryarray: values.map(String),
    range: [-0.5, values.length - 0.5],
    showgrid: false,
    ticks: "",
  });
  const label = `Speed of ${format.count(cells.size, "pair")} of blocks. The winner has ${format.blocks(best.plan)}.`;

  return plot({ label }, () => ({
    traces: [
      {
        type: "heatmap",
        x: ns.map(String),
        y: ks.map(String),
        z: grid(speed),
        text: grid((trial) => lines(format.blocks(trial.plan), trial.plan.kernel, format.gops(speed(trial)))),
        colorscale: [
          [0, colour("heat-low")],
          [1, colour("heat-high")],
        ],
        colorbar: {
          title: { text: "GOP/s", side: "right", font: { size: 12 } },
          thickness: 10,
          outlinewidth: 0,
          ypad: 0,
        },
        hoverongaps: false,
        xgap: 2,
        ygap: 2,
      },
      marks("Tie", ties, "circle", 9),
      marks("Winner", [best], "star", 17),
    ],
    layout: {
      xaxis: axis("n block", ns),
      yaxis: axis("k block", ks),
      showlegend: true,
      plot_bgcolor: colour("sunken"),
    },
  }));
}
