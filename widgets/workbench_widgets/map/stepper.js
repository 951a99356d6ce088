// A list to step through, by its buttons or by the arrow keys; and the line that a point has in such a list.
import { counted, fill, iconButton, make } from "./dom.js";

export class Stepper {
  // `on` has step(item), and enter(item) for the Enter key. It may have click(item), in place of a step, and close().
  constructor(label, on) {
    Object.assign(this, { on, items: [], lines: [], index: -1 });
    [this.heading, this.position, this.note] = [make("span.heading"), make("small.position"), make("p.faint")];
    this.list = make("div.lines", { role: "listbox", "aria-label": label, tabindex: 0 });
    this.buttons = [["Previous", "M4 10l4-4 4 4", -1], ["Next", "M4 6l4 4 4-4", 1]].map(([name, path, by]) => iconButton(name, path, () => {
      this.go(this.index + by);
      this.list.focus({ preventScroll: true });
    }));
    const header = make("header", {}, this.heading, this.position, this.buttons, on.close && iconButton("Close the list", "M4 4l8 8M12 4l-8 8", on.close));
    this.element = make("section.stepper", { hidden: "", "aria-label": label }, header, this.note, this.list);
    this.list.addEventListener("keydown", (event) => {
      const { index, items } = this, targets = { ArrowDown: index + 1, ArrowUp: index - 1, Home: 0, End: items.length - 1 };
      if (event.target !== this.list || !(event.key in targets || event.key === "Enter")) return;
      event.preventDefault();
      event.stopPropagation();
      if (event.repeat) return; // each step may give Python work
      if (event.key !== "Enter") this.go(targets[event.key]);
      else if (index >= 0) on.enter(items[index]);
    });
  }

  // `lineOf(item)` makes an item's element. The place in the list is kept if the items are the same.
  show(heading, note, items, lineOf) {
    const isSame = items === this.items, scroll = isSame ? this.list.scrollTop : 0;
    Object.assign(this, { items, index: isSame ? this.index : -1, lines: items.map(lineOf) });
    this.lines.forEach((line, index) => line.addEventListener("click", () => (this.on.click ? this.on.click(items[index]) : this.go(index))));
    fill(this.heading, heading);
    fill(this.note, note);
    fill(this.list, this.lines);
    this.element.hidden = false;
    for (const part of [this.list, ...this.buttons]) part.hidden = !items.length;
    this.list.scrollTop = scroll;
    this.showPlace();
  }

  hide() {
    [this.element.hidden, this.items, this.lines] = [true, [], []];
    fill(this.list);
  }

  go(index) {
    this.index = Math.max(0, Math.min(this.items.length - 1, index));
    this.showPlace();
    // scrollIntoView would move the notebook too.
    const { offsetTop: top, offsetHeight: height } = this.lines[this.index], { list } = this;
    list.scrollTop = Math.max(top + 2 * height - list.clientHeight, Math.min(list.scrollTop, top - height));
    this.on.step(this.items[this.index]);
  }

  showPlace() {
    this.lines.forEach((line, index) => line.setAttribute("aria-selected", index === this.index));
    this.position.textContent = this.index < 0 ? "" : `${counted(this.index + 1)} of ${counted(this.items.length)}`;
  }
}

// Return a point's line: its picture, its name and its text, and then `ending`. Hovering over it shows the point.
// A point beyond the sample has no `row`, and brings its `values`. `on` has hover(row) and picture(row, size).
export function pointLine(points, { row, title, values }, ending, on) {
  const text = points.textColumn && valueOf(points, { row, values }, points.textColumn);
  const hovering = row === null ? {} : { onpointerenter: () => on.hover(row), onpointerleave: () => on.hover() };
  const words = make("span.words", { title: text ?? title }, text ? [make("small", {}, title), text] : title);
  return make("div.line", { role: "option", ...hovering }, row !== null && on.picture(row, 28), words, ending);
}

export function valueOf(points, { row, values }, name) {
  return row === null || !points.columns.has(name) ? values?.[name] ?? null : points.value(name, row);
}

// Return a label with a dot in the colour that it has in the legend's column, if it has one there.
export function labelTag(label, column) {
  const code = column && !column.ends ? column.labels.indexOf(label) : -1;
  const dot = code >= 0 && code < column.absent && make("i", { style: `background:${column.palette[code]}` });
  return label !== null && make("span.tag", { title: label }, dot, label);
}
