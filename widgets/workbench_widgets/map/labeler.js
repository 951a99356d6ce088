// Labels by hand: the form that names a selection, and the line that tells what became of the last label.
//
// Python stores each label and sends the column back. A busy kernel keeps its messages in order, so a label only waits.
// Python's `state` has the count of this page's changes that are `done`, the last one to `undo` in words, the `column`
// that it changed, any `problem`, and the suggestions that were `accepted`.
import { counted, fill, make, onEnter } from "./dom.js";

const FIRST_COLUMN = "my labels", MOST_OFFERED = 1_000, PATIENCE_MILLISECONDS = 600;

export class Labeler {
  // `on` has send(message, buffers), which is false once the kernel has gone; selected(); color(name); and changed().
  constructor(on) {
    Object.assign(this, { on, state: {}, offers: {}, waiting: [], page: Math.random().toString(36), count: 0 });
    const typing = { oninput: () => this.suggest(), onkeydown: onEnter(() => this.label.value.trim() && this.submit()) };
    const field = (label, placeholder) => {
      const choices = make("datalist", { id: `wb-${label.length}-${this.page}` });
      return [make("input", { "aria-label": label, placeholder, list: choices.id, autocomplete: "off", ...typing }), choices];
    };
    [[this.label, this.labels], [this.column, this.columns]] = [field("New label", "Label"), field("Column of the label", "Column")];
    this.column.value = FIRST_COLUMN;
    this.save = make("button.chip.primary", { onclick: () => this.submit() });
    this.form = make("div.labeler", { hidden: "" }, this.label, make("span.faint", {}, "in"), this.column, this.save, this.labels, this.columns);
    this.button = make("button.chip", { hidden: "", "aria-expanded": false, onclick: () => this.toggle() }, "Label");
    [this.words, this.undoer] = [make("span"), make("button.chip", { onclick: () => this.ask({ undo: true }) }, "Undo")];
    this.status = make("div.labeled", { role: "status", hidden: "" }, this.words, this.undoer);
  }

  submit() {
    if (this.send(this.column.value.trim(), this.label.value.trim() || null, this.on.selected())) this.label.value = "";
    this.suggest();
  }

  toggle() {
    this.button.setAttribute("aria-expanded", (this.isOpen = !this.isOpen));
    this.offer(this.total);
    if (this.isOpen) this.label.focus();
  }

  // Show the button, and the form if it is open, while there are points to label.
  offer(total) {
    this.total = total;
    this.button.hidden = !total || !this.offers.can_label;
    this.form.hidden = this.button.hidden || !this.isOpen;
    if (!this.form.hidden) this.suggest();
  }

  // Offer the columns and the labels that there are.
  suggest() {
    const { points, offers } = this, name = this.target(this.column.value.trim());
    const known = [name, this.column.value.trim()].find((name) => points.columns.has(name));
    const setChoices = (list, texts) => {
      if (list.texts !== JSON.stringify(texts)) fill(list, texts.map((value) => make("option", { value })));
      list.texts = JSON.stringify(texts);
    };
    setChoices(this.columns, [...new Set([...points.labeled, ...offers.classes])]);
    setChoices(this.labels, known ? points.classes(known).values.filter((value) => value !== null).slice(0, MOST_OFFERED) : []);
    const removes = !this.label.value.trim() && points.labeled.includes(name);
    this.save.textContent = removes ? "Remove label" : "Save";
    this.save.disabled = !removes && !this.label.value.trim();
  }

  // Return the column that takes the labels for this one. An imported column is never changed, but gets a corrected copy.
  target(name) {
    return new Map(this.offers.corrected).get(name) ?? name;
  }

  // Give a label, or none if it is null, to the points with these `keys`; or with these `rows` of this `table`, and
  // any that the selection with the ticket `beyond` has beyond the sample.
  send(column, label, { rows = new Uint32Array(), ...others }) {
    return this.ask({ label, column, ...others }, [rows.buffer]);
  }

  ask(message, buffers) {
    const change = { ...message, page: this.page, number: ++this.count };
    this.waiting.push(change);
    this.isLost = this.on.send(change, buffers) === false;
    clearTimeout(this.patience);
    if (!this.isLate) this.patience = setTimeout(() => this.show((this.isLate = this.waiting.length > 0)), PATIENCE_MILLISECONDS);
    this.show();
    return !this.isLost;
  }

  setState(state) {
    const waited = this.waiting.length;
    this.state = state;
    this.waiting = this.waiting.filter(({ number }) => number > (state.done?.[this.page] ?? 0));
    this.isLate &&= this.waiting.length > 0;
    if (this.waiting.length < waited && state.column) this.on.color(state.column);
    this.show();
  }

  // The kernel has ended.
  lose() {
    this.isLost = true;
    this.show();
  }

  show() {
    const { waiting: { length }, state: { undo, problem } } = this, changes = length === 1 ? "1 change" : `${counted(length)} changes`;
    let text = problem || undo;
    if (length && this.isLost) text = `The kernel has ended, so ${changes} of labels could not be saved. Run the cell again for a new map.`;
    else if (length) text = this.isLate ? `${changes} of labels will be saved when the kernel is free.` : "Saving…";
    const canUndo = (undo || length) && !this.isLost;
    this.words.title = this.words.textContent = text ?? "";
    [this.undoer.hidden, this.status.hidden] = [!canUndo, !text];
    this.status.classList.toggle("problem", Boolean(length ? this.isLost : problem));
    this.on.changed();
  }
}
