// The legend. An entry's dot hides its points, and its name selects them. What is hidden stays so in other colours.
import { counted, fill, make } from "./dom.js";

const NO_VALUE = " (no value)"; // ends the label of an entity type that has no values in a column

export class Legend {
  // `on` has hide(), select(test), where the test is of a row, and switch(names), with the names of the columns that
  // are now switched between classes and a scale. It may have those that are `switched` at first.
  constructor(on) {
    Object.assign(this, { on, switched: new Set(on.switched), element: make("div.legend"), others: make("div.also-hidden") });
    this.hidden = new Map(); // the name, label and colour of each hidden entry, by its key
    this.knownTypes = new Set();
  }

  // Show a column's legend. Afterwards `column` is the colouring in use, and `hides(row)` says whether a point is hidden.
  show(given, points) {
    for (const type of points.hidden_types ?? []) {
      if (!this.knownTypes.has(type)) this.setHidden({ name: "type", label: type, color: "#999" }, true);
      this.knownTypes.add(type);
    }
    const column = given?.switched && this.switched.has(given.name) ? otherWay(given) : given;
    this.element.hidden = !column;
    if (column && column !== this.column) this.list(column, given);
    this.column = column;
    this.mask = this.maskOf(points);
    const listed = new Set(this.entries?.map(({ key }) => key));
    for (const { key, dot } of this.entries ?? []) dot.setAttribute("aria-pressed", this.hidden.has(key));
    const others = [...this.hidden].filter(([key]) => !listed.has(key)), keys = others.map(([key]) => key).join();
    if (keys !== this.othersShown) {
      const entries = others.map(([, group]) => this.entry(group, `${group.name}: ${group.label}`).element);
      fill(this.others, others.length && make("small", {}, "Also hidden"), entries);
      this.othersShown = keys;
    }
  }

  hides(row) {
    return this.mask?.[row] === 1;
  }

  maskOf(points) {
    if (!this.hidden.size) return null;
    const mask = new Uint8Array(points.count);
    for (const name of new Set([...this.hidden.values()].map(({ name }) => name))) {
      const given = points.columns.get(name);
      if (!given) continue;
      const { palette, labels, codes } = given.ends && given.switched ? otherWay(given) : given;
      const steps = palette.length - labels.length;
      const isHidden = palette.map((_, code) => code >= steps && this.hidden.has(keyOf({ name, label: labels[code - steps] })));
      for (let row = 0; row < mask.length; row++) if (isHidden[codes[row]]) mask[row] = 1;
    }
    return mask;
  }

  list(column, given) {
    const { name, palette, labels, codes, ends, middle, absent } = column;
    const steps = palette.length - labels.length; // colours of a scale, which come before those with labels
    // While a run trains, entries stay in place where they can: one that is replaced under a press loses the click.
    const looks = JSON.stringify([name, palette, labels, ends, middle]);
    if (looks !== this.looks) {
      this.entries = labels.map((label, index) => {
        const code = steps + index, isType = code >= absent && label.endsWith(NO_VALUE);
        const group = isType ? { name: "type", label: label.slice(0, -NO_VALUE.length) } : { name, label };
        return this.entry({ ...group, color: palette[code] }, label, (row) => this.column.codes[row] === code);
      });
      const entries = this.entries.map(({ element }) => element);
      fill(this.element, given.switched && this.switcher(column), ends && scaleOf(column, steps), entries, this.others);
      this.looks = looks;
    }
    const counts = palette.map(() => 0);
    for (const code of codes) counts[code]++;
    this.entries.forEach(({ element }, index) => (element.lastChild.textContent = counted(counts[steps + index])));
  }

  switcher({ name, ends }) {
    const option = (text, isOn) => make("button", { "aria-pressed": isOn, onclick: () => isOn || this.switch(name) }, text);
    return make("div.switch", { role: "group", "aria-label": "Show as" }, option("Classes", !ends), option("Scale", !!ends));
  }

  switch(name) {
    if (!this.switched.delete(name)) this.switched.add(name);
    this.on.switch([...this.switched]);
  }

  setHidden(group, isHidden) {
    if (isHidden) this.hidden.set(keyOf(group), group);
    else this.hidden.delete(keyOf(group));
  }

  // Make the entry of a group of points. Without a `test` of its rows, its name only shows it again.
  entry(group, text, test) {
    const key = keyOf(group);
    const change = (isHidden) => {
      this.setHidden(group, isHidden);
      this.on.hide();
    };
    const dot = make("button.dot", {
      title: "Hide or show", "aria-label": `Hide ${text}`, "aria-pressed": this.hidden.has(key),
      style: `color:${group.color}`, onclick: () => change(!this.hidden.has(key)),
    });
    const select = () => {
      change(false);
      if (test) this.on.select(test);
    };
    const label = make("button.label", { title: `${test ? "Select" : "Show"} ${text}`, onclick: select }, text);
    return { key, dot, element: make("div.entry", {}, dot, label, make("small")) };
  }
}

const keyOf = ({ name, label }) => JSON.stringify([name, label]);

// Return a column of numbers as classes if it comes on a scale, and the other way round.
const otherWay = (column) => (column.otherWay ??= { ...column, ...column.switched, codes: column.switched_codes });

function scaleOf({ palette, ends: [low, high], middle, is_by_rank: isByRank }, steps) {
  const bar = make("i", { style: `background:linear-gradient(90deg,${palette.slice(0, steps)})` });
  const hasRoom = `${low}${middle}${high}`.length < 24;
  const ticks = (hasRoom ? [low, middle, high] : [low, high]).map((text) => make("span", {}, text));
  return make("div.scale", {}, bar, ticks, isByRank && make("small", {}, hasRoom ? "By rank" : `By rank; halfway is ${middle}`));
}
