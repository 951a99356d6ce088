// The filters: a menu that adds one for a column, and their cards. A point passes if it passes each of them.
import { CategoryFilter } from "./categories.js";
import { iconButton, make, setOptions } from "./dom.js";
import { RangeFilter } from "./histogram.js";

const MOST_TICKED_NUMBERS = 12, FEW_TEXTS = 20;

// Return the class of a column's filter, or nothing for free text, which is for the search.
function filterFor(points, name) {
  const { kind } = points.columns.get(name), sample = points.sample(name), distinct = [...new Set(sample)];
  if (kind === "text") return distinct.length <= Math.max(FEW_TEXTS, sample.length / 2) ? CategoryFilter : undefined;
  const areClasses = kind === "number" && distinct.length <= MOST_TICKED_NUMBERS && distinct.every((text) => Number.isInteger(+text));
  return areClasses && points.classes(name).values.length <= MOST_TICKED_NUMBERS + 1 ? CategoryFilter : RangeFilter;
}

export class Filters {
  // `changed(isFinal)` is called when the user has changed which points pass.
  constructor(changed) {
    Object.assign(this, { changed, open: new Map(), element: make("div.filters") });
    this.menu = make("select.action", { "aria-label": "Filter", onchange: () => this.add(this.menu.value) });
  }

  get active() {
    return [...this.open.values()].filter(({ isActive }) => isActive);
  }

  // The active filters as JSON, which Python keeps for a page that is reloaded.
  get states() {
    return this.active.map(({ name, state }) => ({ name, state }));
  }

  restore(states = []) {
    for (const filter of this.open.values()) filter.reset();
    for (const { name, state } of states) {
      if (!this.open.has(name) && this.points.columns.has(name)) this.add(name, state.values ? CategoryFilter : RangeFilter);
      if (this.open.has(name)) this.open.get(name).state = state;
    }
  }

  // Take new points, and return whether others may pass now.
  setPoints(points) {
    const before = this.points, isNew = ({ name }) => points.columns.get(name) !== before.columns.get(name);
    const hasChanged = this.active.some(isNew);
    this.points = points;
    for (const filter of this.open.values()) {
      if (!points.columns.has(filter.name)) this.remove(filter);
      else if (isNew(filter)) filter.read(points);
    }
    this.offer();
    return hasChanged;
  }

  offer() {
    const names = this.points.menu.filter((name) => !this.open.has(name) && filterFor(this.points, name));
    setOptions(this.menu, ["", ...names], "", ["Filter", ...names]);
    this.menu.options[0].hidden = true;
    this.menu.hidden = !names.length && !this.open.size;
  }

  add(name, Filter = filterFor(this.points, name)) {
    const filter = new Filter(name, this.changed);
    const close = iconButton(`Remove the filter on ${name}`, "M4 4l8 8M12 4l-8 8", () => {
      this.remove(filter);
      this.offer();
      if (filter.isActive) this.changed(true);
    });
    filter.card = make("div.filter", { role: "group", "aria-label": `Filter on ${name}` }, make("header", {}, make("b", {}, name), close), filter.element);
    this.open.set(name, filter);
    this.element.append(filter.card);
    filter.read(this.points);
    filter.show(this.selected);
    this.offer();
  }

  remove(filter) {
    this.open.delete(filter.name);
    filter.card.remove();
  }

  // Return a test of whether a row passes, or null if no filter is active.
  get test() {
    const tests = this.active.map(({ test }) => test);
    return tests.length ? tests.reduce((one, other) => (row) => one(row) && other(row)) : null;
  }

  // Show how the selected rows are spread. They are undefined if there is no selection.
  show(rows) {
    this.selected = rows;
    for (const filter of this.open.values()) filter.show(rows);
  }
}
