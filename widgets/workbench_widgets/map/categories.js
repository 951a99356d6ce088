// A filter by category: a list of a column's values to tick, each with a bar of its points.
import { counted, fill, make } from "./dom.js";

const MOST_CATEGORIES = 1_000;
const byName = new Intl.Collator("en", { numeric: true }).compare;

export class CategoryFilter {
  // `changed(true)` is called after a tick. Among the values, null stands for a missing one.
  constructor(name, changed) {
    Object.assign(this, { name, changed, state: { values: [] }, element: make("div.categories") });
  }

  get isActive() {
    return this.state.values.length > 0;
  }

  reset() {
    this.state = { values: [] };
  }

  read(points) {
    const { values, totals } = (this.classes = points.classes(this.name));
    const listed = [...values.keys()].sort((one, other) => totals[other] - totals[one]).slice(0, MOST_CATEGORIES).map((code) => values[code]);
    listed.sort((one, other) => (one === null) - (other === null) || byName(one, other));
    if (JSON.stringify(listed) === this.listed) return; // an entry that is replaced under a press loses the click
    this.listed = JSON.stringify(listed);
    this.entries = new Map(listed.map((value) => [value, this.entry(value)]));
    const rest = values.length - listed.length;
    fill(this.element, [...this.entries.values()], rest && make("small", {}, `and ${counted(rest)} rarer ones, which a search finds`));
  }

  entry(value) {
    const onchange = ({ target }) => {
      const others = this.state.values.filter((other) => other !== value);
      this.state = { values: target.checked ? [...others, value] : others };
      this.changed(true);
    };
    const box = make("input", { type: "checkbox", "aria-label": value ?? "missing", onchange });
    return make("label", { title: value ?? "missing" }, box, make(value === null ? "span.faint" : "span", {}, value ?? "missing"), make("small"));
  }

  // Return a test of whether a row has one of the values.
  get test() {
    const { values, codes } = this.classes, isTicked = values.map((value) => this.state.values.includes(value));
    return (row) => isTicked[codes[row]];
  }

  // Show the ticks, and how many of each value are among the selected rows, or among all if those are undefined.
  show(rows) {
    const { values, codes, totals } = this.classes, counts = rows ? values.map(() => 0) : totals;
    const largest = totals.reduce((one, other) => Math.max(one, other));
    for (const row of rows ?? []) counts[codes[row]]++;
    values.forEach((value, code) => {
      const entry = this.entries.get(value);
      if (!entry) return;
      entry.firstChild.checked = this.state.values.includes(value);
      entry.lastChild.textContent = counted(counts[code] || totals[code]);
      entry.classList.toggle("unchosen", !counts[code]);
      entry.style.cssText = `--all:${(100 * totals[code]) / largest}%;--chosen:${(100 * counts[code]) / largest}%`;
    });
  }
}
