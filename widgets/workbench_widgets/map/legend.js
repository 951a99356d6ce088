// The legend. An entry's dot hides its points, and its name selects them.
import { counted, fill, make } from "./dom.js";

export class Legend {
  // `on` has hide() and select(test), where the test is of a row.
  constructor(on) {
    Object.assign(this, { on, hidden: new Map(), element: make("div.legend") });
  }

  // Show a column's legend, and return whether each of its colour codes is hidden.
  show(column) {
    this.element.hidden = !column;
    if (!column) return [];
    if (!this.hidden.has(column.name)) this.hidden.set(column.name, new Set());
    const { palette, labels, codes, ends } = column, hidden = this.hidden.get(column.name);
    const steps = palette.length - labels.length; // colours of a scale, which come before those with labels
    if (column !== this.column) {
      const counts = palette.map(() => 0);
      for (const code of codes) counts[code]++;
      this.column = column;
      // While a run trains, entries stay in place where they can: one that is replaced under a press loses the click.
      const looks = JSON.stringify([column.name, palette, labels, ends]);
      if (looks !== this.looks) {
        this.entries = labels.map((label, index) => this.entry(label, steps + index, hidden));
        const gradient = `background:linear-gradient(90deg,${palette.slice(0, steps)})`;
        const scale = ends && make("div.scale", {}, make("i", { style: gradient }), ends.map((end) => make("span", {}, end)));
        fill(this.element, scale, this.entries);
        this.looks = looks;
      }
      this.entries.forEach((entry, index) => (entry.lastChild.textContent = counted(counts[steps + index])));
    }
    return palette.map((_, code) => code >= steps && hidden.has(labels[code - steps]));
  }

  entry(label, code, hidden) {
    const setHidden = (isHidden) => {
      hidden[isHidden ? "add" : "delete"](label);
      dot.setAttribute("aria-pressed", isHidden);
      this.on.hide();
    };
    const dot = make("button.dot", {
      title: "Hide or show", "aria-label": `Hide ${label}`, "aria-pressed": hidden.has(label),
      style: `color:${this.column.palette[code]}`, onclick: () => setHidden(!hidden.has(label)),
    });
    const select = () => {
      setHidden(false);
      this.on.select((row) => this.column.codes[row] === code);
    };
    return make("div.entry", {}, dot, make("button.label", { title: `Select ${label}`, onclick: select }, label), make("small"));
  }
}
