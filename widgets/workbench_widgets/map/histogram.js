// A filter on numbers or dates: a histogram over which to drag a range, and the range's two ends to type.
import { make, onEnter } from "./dom.js";

const BINS = 40, MOST_SAMPLED = 5_000, SECOND = 1_000, DAY = 86_400_000;
const LONGEST_LINEAR = 12; // times the range of the middle half. Longer tails are compressed, so that they leave room

// Return how values are spread along the histogram: `share(value)` from 0 to 1, and its inverse, `value(share)`.
function axisOf(values, least, most) {
  const step = Math.ceil(values.length / MOST_SAMPLED), sample = values.filter((value, row) => row % step === 0 && Number.isFinite(value)).sort();
  const quantile = (share) => sample[Math.floor(share * sample.length)], middle = quantile(0.5), spread = quantile(0.75) - quantile(0.25);
  const isLinear = !spread || most - least <= LONGEST_LINEAR * spread;
  const to = isLinear ? (value) => value : (value) => Math.asinh((2 * (value - middle)) / spread);
  const from = isLinear ? (value) => value : (value) => middle + (Math.sinh(value) * spread) / 2;
  const start = to(least), length = to(most) - start || 1;
  return { isLinear, share: (value) => (to(value) - start) / length, value: (share) => from(start + share * length) };
}

export class RangeFilter {
  // `changed(isFinal)` is called during a drag, and at its end. An end of the range that is null is open.
  constructor(name, changed) {
    Object.assign(this, { name, changed, state: { low: null, high: null } });
    [this.all, this.chosen, this.band] = [make("path.all"), make("path.chosen"), make("path.band")];
    const size = { viewBox: "0 0 1 1", preserveAspectRatio: "none", role: "img", "aria-label": `Histogram of ${name}` };
    this.chart = make("svg.histogram", size, this.band, this.all, this.chosen);
    const typed = () => {
      const [low, high] = this.ends.map(({ valueAsNumber }) => (Number.isNaN(valueAsNumber) ? null : valueAsNumber));
      [this.state, this.isTyped] = [{ low, high }, true];
      changed(true);
      this.isTyped = false;
    };
    this.ends = ["from", "to"].map((word) => make("input", { "aria-label": `${name} ${word}`, step: "any", onchange: typed, onkeydown: onEnter(typed) }));
    this.element = make("div", {}, this.chart, make("div.ends", {}, this.ends));
    this.listen();
  }

  get isActive() {
    return this.state.low !== null || this.state.high !== null;
  }

  reset() {
    this.state = { low: null, high: null };
  }

  // Sort the points into bins.
  read(points) {
    const values = (this.values = points.numbers(this.name)), isDate = points.columns.get(this.name).kind === "date";
    let [least, most, areWhole] = [Infinity, -Infinity, !isDate];
    for (const value of values) {
      if (!Number.isFinite(value)) continue;
      [least, most] = [Math.min(least, value), Math.max(most, value)];
      areWhole &&= Number.isInteger(value);
    }
    if (least > most) least = most = 0;
    // A date stands for all of its day, and a time for all of its second.
    const unit = isDate ? (most - least > 10 * DAY ? DAY : SECOND) : 0;
    const margin = areWhole ? 0.5 : 0, axis = axisOf(values, least - margin, most + margin);
    const wholes = most - least + 1, count = areWhole && axis.isLinear ? wholes / Math.ceil(wholes / BINS) : BINS; // as many in each bin
    const binOf = (value) => Math.max(0, Math.min(Math.ceil(count) - 1, Math.floor(axis.share(value) * count)));
    const bins = new Uint8Array(values.length), totals = new Uint32Array(256); // the last is for missing values
    values.forEach((value, row) => totals[(bins[row] = Number.isNaN(value) ? 255 : binOf(value))]++);
    Object.assign(this, { least, most, areWhole, unit, axis, count, bins, tallest: Math.max(1, ...totals.subarray(0, 255)) });
    this.all.setAttribute("d", this.bars(totals));
    const type = unit === DAY ? "date" : unit ? "datetime-local" : "number";
    this.ends.forEach((input, index) => {
      if (input.type !== type) Object.assign(input, { type, step: unit ? 1 : "any" });
      const end = [least, most][index];
      input.placeholder = areWhole ? end : Number(end.toPrecision(Math.max(3, Math.ceil(Math.log10(Math.abs(end / (most - least || 1)) + 1)) + 2)));
    });
  }

  bars(counts) {
    return Array.from(counts.subarray(0, 255), (count, bin) => {
      const height = Math.max(0.03, (0.94 * count) / this.tallest);
      return count ? `M${(bin + 0.07) / this.count} 1v${-height}h${0.86 / this.count}V1z` : "";
    }).join("");
  }

  // Return a test of whether a row is within the range.
  get test() {
    const { values, unit, state } = this, exact = values instanceof Float32Array ? Math.fround : Number;
    const low = exact(state.low ?? -Infinity), high = exact(state.high ?? Infinity) + (unit && unit - 0.5);
    return (row) => values[row] >= low && values[row] <= high;
  }

  // Show the range, and the bins of the selected rows, or of all if those are undefined.
  show(rows) {
    const { state: { low, high }, axis, unit } = this, counts = new Uint32Array(256), margin = this.areWhole ? 0.5 : 0;
    for (const row of rows ?? []) counts[this.bins[row]]++;
    this.chosen.setAttribute("d", rows ? this.bars(counts) : this.all.getAttribute("d"));
    const left = low === null ? 0 : axis.share(low - margin), right = high === null ? 1 : axis.share(high + margin + unit);
    this.band.setAttribute("d", this.isActive && left <= right ? `M${left} 0H${right}V1H${left}z` : "");
    if (this.isTyped) return; // setting a date would interrupt its typing
    const openEnds = [this.least, this.most].map((end) => (unit ? Math.floor(end / unit) * unit : NaN)); // a date has no placeholder
    [low, high].forEach((end, index) => (this.ends[index].valueAsNumber = end ?? openEnds[index]));
  }

  // Return the value at a share of the width, with no more digits than the pointer can tell apart.
  valueAt(share, round) {
    if (share <= 0 || share >= 1) return null;
    const value = this.axis.value(share);
    if (this.unit) return Math.floor(value / this.unit) * this.unit;
    if (this.areWhole) return round(value);
    const step = 10 ** Math.floor(Math.log10(this.axis.value(share + 0.01) - value));
    return Number((Math.round(value / step) * step).toPrecision(15));
  }

  listen() {
    let start, hasMoved;
    const shareOf = (event) => (event.clientX - this.chart.getBoundingClientRect().x) / this.chart.clientWidth;
    const choose = (one, other, isFinal) => {
      const edge = (share) => (share < 0.01 ? 0 : share > 0.99 ? 1 : share); // so that a drag to an end leaves nothing out
      this.state = { low: this.valueAt(edge(Math.min(one, other)), Math.ceil), high: this.valueAt(edge(Math.max(one, other)), Math.floor) };
      this.changed(isFinal);
    };
    this.chart.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      this.chart.setPointerCapture(event.pointerId);
      [start, hasMoved] = [shareOf(event), false];
    });
    this.chart.addEventListener("pointermove", (event) => {
      if (start !== undefined && (hasMoved ||= Math.abs(shareOf(event) - start) > 0.01)) choose(start, shareOf(event), false);
    });
    // A click chooses a bar, or else ends the range.
    this.chart.addEventListener("lostpointercapture", () => {
      const bin = Math.floor(start * this.count);
      start = undefined;
      if (!hasMoved && !this.isActive) return choose(bin / this.count, (bin + 1) / this.count, true);
      if (!hasMoved) this.reset();
      this.changed(true);
    });
  }
}
