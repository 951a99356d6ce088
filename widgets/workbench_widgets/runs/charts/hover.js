// The values under the pointer: a rule, a dot on each line, and a card. Unlike plotly's own labels, these also cover
// lines that have no point at just that x, and values that are NaN or off the scale.
import { fill, make } from "../../map/dom.js";
import { formatTime, formatValue } from "./values.js";

const MARK_REACH = 12; // pixels
const CARD_OFFSET = 14;

export function lineSample({ color, dash }) {
  const style = { solid: "solid", dash: "dashed", dot: "dotted" }[dash];
  return make("i.wb-line-sample", { style: `border-top-style:${style};border-top-color:${color || "#888888"}` });
}

function nearestIndex(places, at) {
  return places.reduce((best, place, index) => (Math.abs(place - at) <= Math.abs(places[best] - at) ? index : best), 0);
}

export class Hover {
  constructor(plot) {
    this.plot = plot;
    this.element = make("div.wb-chart-hover");
    plot.addEventListener("pointermove", (event) => this.moveTo(event.buttons ? null : event));
    plot.addEventListener("pointerleave", () => this.moveTo(null));
  }

  follow(view) {
    this.view = view;
    this.moveTo(this.pointer);
  }

  moveTo(pointer) {
    this.pointer = pointer;
    const area = this.plot.querySelector(".nsewdrag")?.getBoundingClientRect();
    if (!pointer || !area || !this.view?.lines.length) return fill(this.element);
    const { lines, xRange, yRange, heightOf } = this.view;
    const origin = this.plot.getBoundingClientRect();
    const leftOf = (at) => area.left - origin.left + (area.width * (at - xRange[0])) / (xRange[1] - xRange[0]);
    const topOf = (height) => area.bottom - origin.top - (area.height * (height - yRange[0])) / (yRange[1] - yRange[0]);

    const share = Math.min(1, Math.max(0, (pointer.clientX - area.left) / area.width));
    const pointedAt = xRange[0] + share * (xRange[1] - xRange[0]);
    const nearest = lines.map(({ along }) => along[nearestIndex(along, pointedAt)]);
    const at = nearest[nearestIndex(nearest, pointedAt)];
    const points = lines.map((line) => ({ line, index: nearestIndex(line.along, at) }));
    const isInside = (place) => place >= xRange[0] && place <= xRange[1];

    const dots = points.map(({ line, index }) => {
      const value = (line.smooth ?? line.y)[index];
      const height = value === null ? NaN : heightOf(value);
      const style = `left:${leftOf(line.along[index])}px;top:${topOf(height)}px;background:${line.color}`;
      return isInside(line.along[index]) && height >= yRange[0] && height <= yRange[1] && make("i.wb-chart-dot", { style });
    });
    const rule = make("i.wb-chart-rule", { style: `left:${leftOf(at)}px;top:${topOf(yRange[1])}px;height:${area.height}px` });
    const marks = this.view.marks.filter((mark) => Math.abs(leftOf(mark.at) - leftOf(pointedAt)) < MARK_REACH);
    const card = this.card(points, marks);
    fill(this.element, isInside(at) && rule, dots, card);
    this.place(card, pointer, origin);
  }

  card(points, marks) {
    const { chart } = this.view;
    const isSmoothed = Boolean(points[0].line.smooth);
    const hasSteps = chart.x_name !== "seconds";
    const hasTimes = !hasSteps || points.every(({ line }) => line.seconds);
    const hasSeveralNames = new Set(points.map(({ line }) => line.name)).size > 1;
    const wordFor = (axis) => axis.replace("in order", "number");
    const header = [" ", chart.unit || "value", isSmoothed && "smoothed", hasSteps && wordFor(chart.x_name), hasTimes && "time"];
    const rows = points.map(({ line, index }) => {
      const name = [line.run, (!line.run || hasSeveralNames) && line.name].filter(Boolean).join(" · ");
      const format = (value) => (value !== null ? formatValue(value) : chart.flags_gaps ? "NaN or ∞" : "–");
      const step = `${line.own_x ? wordFor(line.own_x_name) : ""} ${(line.own_x ?? line.x)[index].toLocaleString("en")}`;
      return make(
        "tr",
        {},
        make("td", {}, lineSample(line), name),
        make("td.value", {}, format(line.y[index])),
        isSmoothed && make("td.value", {}, format(line.smooth[index])),
        hasSteps && make("td", {}, step.trim()),
        hasTimes && make("td", {}, formatTime((hasSteps ? line.seconds : line.x)[index])),
      );
    });
    const table = make("table", {}, make("tr", {}, header.map((name) => name && make("th", {}, name))), rows);
    return make("div.wb-chart-card", { role: "tooltip" }, table, marks.map(({ text }) => make("p", {}, text)));
  }

  // The card is a popover, which no scrolling box can cut off. It goes under the chart, or else above it.
  place(card, pointer, origin) {
    card.popover = "manual";
    if (card.isConnected) card.showPopover?.();
    const { width, height } = card.getBoundingClientRect();
    const left = Math.max(4, Math.min(pointer.clientX - width / 2, innerWidth - width - 4));
    const fitsBelow = origin.bottom + height + CARD_OFFSET < innerHeight;
    const top = fitsBelow ? origin.bottom + 2 : Math.max(4, origin.top - height - 2);
    Object.assign(card.style, { left: `${left}px`, top: `${top}px` });
  }
}
