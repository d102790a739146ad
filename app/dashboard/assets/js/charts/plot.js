// A Plotly chart that follows its width and the theme. The script is large, so it loads with the first chart.

import { fill, h } from "../dom.js";
import { alert } from "../parts/states.js";
import { colour } from "../theme.js";

const NARROW_PX = 480;
let loaded;

function loadPlotly() {
  return (loaded ??= new Promise((onload, onerror) => {
    document.head.append(h("script", { src: "vendor/plotly.js", onload, onerror }));
  }).catch((error) => {
    loaded = null;
    throw error;
  }));
}

/** Plotly reads a few HTML tags in any text. */
export const plain = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

export const lines = (...texts) => texts.filter(Boolean).map(plain).join("<br>");

/** Plotly cuts a label that is too long for its place, so lines are broken at a space within `width`. */
export function wrapped(text, width) {
  const pieces = text.match(new RegExp(`\\S.{0,${width - 1}}(?=\\s|$)|\\S{${width}}`, "g"));
  return lines(...pieces);
}

/** Error bars from each value's interval. */
export function errorBars(values, lows, highs, color = colour("text")) {
  const [array, arrayminus] = [values.map((value, i) => highs[i] - value), values.map((value, i) => value - lows[i])];
  return { type: "data", symmetric: false, array, arrayminus, color, thickness: 1.25, width: 4 };
}

function themed({ xaxis, yaxis, ...layout }) {
  const axis = ({ title, ...own } = {}) => ({
    gridcolor: colour("line"),
    zerolinecolor: colour("line-strong"),
    automargin: true,
    fixedrange: true, // so that a finger scrolls the page
    title: { text: title, standoff: 10, font: { size: 12 } },
    ticklabelstandoff: 4,
    ...own,
  });
  const font = { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("muted") };
  return {
    font,
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    margin: { l: 8, r: 12, t: 8, b: 8 },
    showlegend: false,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemclick: false, itemdoubleclick: false },
    dragmode: false,
    hovermode: "closest",
    hoverlabel: {
      bgcolor: colour("surface"),
      bordercolor: colour("line-strong"),
      font: { ...font, color: colour("text") },
    },
    xaxis: axis(xaxis),
    yaxis: axis(yaxis),
    ...layout,
  };
}

class Chart extends HTMLElement {
  #observer = new ResizeObserver(() => this.clientWidth !== this.#width && this.#draw());
  #width = 0;

  #draw = async () => {
    this.#width = this.clientWidth;
    try {
      await loadPlotly();
    } catch {
      return fill(this, alert("The chart's script did not load. Reload the page."));
    }
    if (!this.isConnected) return;
    const { traces, layout } = this.figure({ narrow: this.#width < NARROW_PX });
    const size = { width: this.#width, height: this.clientHeight };
    const data = traces.map((trace) => ({ hoverinfo: "text", ...trace }));
    await Plotly.react(this, data, { ...themed(layout), ...size }, { displayModeBar: false });
    if (this.ariaBusy && this.onpoint) this.on("plotly_click", ({ points }) => this.onpoint(points[0].customdata));
    this.ariaBusy = null;
  };

  connectedCallback() {
    this.ariaBusy = "true";
    this.#observer.observe(this);
    addEventListener("themechange", this.#draw);
  }

  disconnectedCallback() {
    this.#observer.disconnect();
    removeEventListener("themechange", this.#draw);
    globalThis.Plotly?.purge(this);
  }
}

customElements.define("plotly-chart", Chart);

/** `figure({ narrow })` gives { traces, layout }. `label` says what the chart shows, to those who cannot see it. */
export function plot({ label, height = 300, onpoint }, figure) {
  const element = h("plotly-chart", { role: "img", "aria-label": label, style: { height: `${height}px` } });
  return Object.assign(element, { figure, onpoint });
}
