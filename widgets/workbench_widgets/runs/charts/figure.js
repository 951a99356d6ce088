// Turn a chart's view into a figure for plotly.js. Its text and grid take the theme's colours from charts.css.
import { formatValue } from "./values.js";

export const PLOTLY_CONFIG = { displayModeBar: false, doubleClick: false, showTips: false, showAxisRangeEntryBoxes: false, typesetMath: false };
const GREY = "#888888";
const FAULT_COLOR = "#d55e00";
const MOST_POINTS_WITH_DOTS = 30;
const LETTER_WIDTH = 6.5; // pixels, at most on average
const MARGINS = { l: 46, r: 12, t: 4, b: 22 };
const MARKS_MARGIN = 17; // above the plot, for their labels
const PLOTLY_DASHES = { solid: "solid", dash: "6px,3px", dot: "2px,3px" };

// plotly.js reads some tags in a label.
const asText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function tracesOf(line, view) {
  const x = line.along.map((at) => at / view.xUnit.size);
  const isShown = (at) => at >= view.xRange[0] && at <= view.xRange[1];
  const hasDots = line.along.filter(isShown).length <= MOST_POINTS_WITH_DOTS;
  const isAlone = (index) => (line.y[index - 1] ?? null) === null && (line.y[index + 1] ?? null) === null;
  const sizes = line.y.map((value, index) => (value !== null && (hasDots || isAlone(index)) ? 5 : 0));
  const style = { color: line.color, width: 1.8, dash: PLOTLY_DASHES[line.dash] };
  const trace = { type: "scatter", mode: "lines", x, y: line.y, line: style };
  const dots = sizes.some(Boolean) && { mode: "lines+markers", marker: { size: sizes, opacity: 1, line: { width: 0 } } };
  if (!line.smooth) return [{ ...trace, ...dots }];
  return [{ ...trace, opacity: 0.3, line: { ...style, width: 1.2 } }, { ...trace, y: line.smooth }];
}

// Join the places where a line was NaN into bands. A band ends where the line has a value again.
function bandsOf({ gaps, lines }) {
  const faulty = lines.filter(({ y }) => y.includes(null));
  const bands = [];
  for (const { along, y } of gaps.length ? faulty : []) {
    y.forEach((value, index) => {
      if (value !== null) return;
      if (y[index - 1] === null) bands.at(-1)[1] = along[index];
      else bands.push([along[index], along[index]]);
    });
  }
  return bands;
}

// Label marks above the plot, the latest first, as far as there is room. Hovering shows the others.
function labelsOfMarks(marks, shareOf, width) {
  const labels = [];
  for (const { at, text } of marks.toReversed()) {
    const half = Math.min(0.5, (LETTER_WIDTH * text.length) / width / 2);
    const x = Math.min(1 - half, Math.max(half, shareOf(at)));
    if (labels.every((other) => Math.abs(other.x - x) > other.half + half)) labels.push({ x, half, text });
  }
  const style = { showarrow: false, xref: "paper", yref: "paper", y: 1, xanchor: "center", yanchor: "bottom" };
  return labels.map(({ x, text }) => ({ ...style, x, text: asText(text) }));
}

function notesOf(view, width) {
  const { chart, xRange, xUnit, yRange, above, below, gaps } = view;
  const shareOf = (at) => (at - xRange[0]) / (xRange[1] - xRange[0]);
  const upright = (from, to) => ({ xref: "x", x0: from / xUnit.size, x1: to / xUnit.size, yref: "paper", y0: 0, y1: 1 });
  let rowsAtTop = 0;
  // A label goes on the side that has more room, and below those before it.
  const label = (at, text, isAtTop = true) => ({
    ...{ text, showarrow: false, xref: "paper", x: shareOf(at), yref: "paper", y: isAtTop ? 1 : 0 },
    ...{ xanchor: shareOf(at) > 0.6 ? "right" : "left", yanchor: isAtTop ? "top" : "bottom" },
    ...{ xshift: shareOf(at) > 0.6 ? -4 : 4, yshift: isAtTop ? -15 * rowsAtTop++ : 0 },
  });

  const marks = view.marks.filter(({ at }) => shareOf(at) >= 0 && shareOf(at) <= 1);
  const shapes = [
    ...bandsOf(view).map((band) => ({ type: "rect", ...upright(...band), fillcolor: FAULT_COLOR, opacity: 0.2, line: { color: FAULT_COLOR, width: 3 } })),
    ...marks.map(({ at }) => ({ type: "line", ...upright(at, at), line: { color: GREY, width: 1.5, dash: PLOTLY_DASHES.dot } })),
  ];
  const level = chart.baseline ? (view.heightOf(chart.baseline.value) - yRange[0]) / (yRange[1] - yRange[0]) : NaN;
  if (level >= 0 && level <= 1) {
    const across = { xref: "paper", x0: 0, x1: 1, yref: "paper", y0: level, y1: level };
    shapes.push({ type: "line", ...across, line: { color: GREY, width: 1.5, dash: PLOTLY_DASHES.dash } });
  }
  const annotations = [
    above && label(above.at, `↑ ${formatValue(above.value, 4)}`),
    below && label(below.at, `↓ ${formatValue(below.value, 4)}`, false),
    gaps.length && label(gaps[0], "NaN or ∞"),
    ...labelsOfMarks(marks, shareOf, width - MARGINS.l - MARGINS.r),
  ];
  return { shapes, annotations: annotations.filter(Boolean) };
}

export function figureOf(view, width, height) {
  const xRange = view.xRange.map((at) => at / view.xUnit.size);
  const [xTicks, yTicks] = [Math.max(4, Math.round(width / 60)), Math.max(7, Math.round(height / 40))];
  const isWhole = !view.byTime && view.lines.every(({ x }) => x.every(Number.isInteger));
  const axis = { zeroline: false, automargin: true, separatethousands: true, ticklabelstandoff: 4 };
  const layout = {
    ...{ width, height, margin: { ...MARGINS, ...(view.marks.length && { t: MARKS_MARGIN }) }, font: { size: 11 }, ...notesOf(view, width) },
    ...{ paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)", showlegend: false, hovermode: false, dragmode: "zoom" },
    xaxis: {
      ...{ ...axis, type: "linear", range: xRange, tickangle: 0, ticksuffix: view.xUnit.suffix ?? "" },
      ...(isWhole && xRange[1] - xRange[0] < xTicks ? { dtick: 1 } : { nticks: xTicks }),
    },
    yaxis: {
      ...{ ...axis, type: view.isLog ? "log" : "linear", range: [...view.yRange], nticks: yTicks },
      ...{ exponentformat: "e", minexponent: 4, minorloglabels: "complete" },
      ...(view.isLog && view.yRange[0] > -5 && view.yRange[1] < 6 && { tickformat: ",~g" }),
    },
  };
  return { data: view.lines.flatMap((line) => tracesOf(line, view)), layout };
}
