// The menu that has Python look for duplicates, wrong labels or missing ones, and the list of what it finds.
//
// Python's `review` has an `id`, a `heading` and a `note`; and then a `problem`, or `items`. An item has the `keys` of
// its points; and the `title` and `values` of the first, if the map may lack it. It may have a `count` of copies, a
// `label`, a `suggested` one for the review's `column`, and a `score`.
import { counted, fill, make } from "./dom.js";
import { labelTag, pointLine, Stepper } from "./stepper.js";

const NO_ITEMS = [];

export class Review {
  // `on` has send(message), visit(item), hover(row), picture(row), color(name) and changed().
  constructor(on, labeler) {
    Object.assign(this, { on, labeler, review: {}, items: NO_ITEMS });
    const enter = (item) => {
      if (this.canAccept(item)) this.accept(item);
      this.stepper.go(this.stepper.index + 1);
    };
    this.stepper = new Stepper("Review", { step: on.visit, enter, close: () => this.ask(null) });
    this.menu = make("select.action", { hidden: "", "aria-label": "Look for", onchange: () => this.ask(JSON.parse(this.menu.value)) });
    this.element = this.stepper.element;
  }

  // List what can be looked for. `offers` has the columns of `classes`, and those that are `incomplete`.
  offer({ can_query: canQuery, classes = [], incomplete = [] }, hasAdded) {
    const signature = JSON.stringify([canQuery, classes, incomplete, hasAdded]);
    if (signature === this.offered) return;
    this.offered = signature;
    const option = (text, kind, column) => make("option", { value: JSON.stringify({ kind, column }) }, text);
    fill(this.menu, make("option", { value: "", hidden: "" }, "Look for"), option("Duplicates", "duplicates"),
      classes.map((name) => option(`Wrong labels in ${name}`, "suspects", name)),
      (hasAdded ? classes : []).map((name) => option(`The ${name} of the added points`, "added", name)),
      incomplete.map((name) => option(`Missing labels in ${name}`, "unlabeled", name)));
    [this.menu.hidden, this.menu.value] = [!canQuery, ""];
  }

  // Ask for a list, or for none. Until Python answers, what it sends is about an earlier request.
  ask(request) {
    const heading = request && this.menu.selectedOptions[0].textContent;
    if (request?.column) this.on.color(request.column);
    this.menu.value = "";
    this.awaited = Math.random().toString(36);
    const isSent = this.on.send({ review: request, heading, id: this.awaited }) !== false;
    this.take(request ? { heading, note: isSent ? "This starts when the kernel is free." : "The kernel has ended. Run the cell again." } : {});
  }

  setReview(review) {
    if (this.awaited && review.id !== this.awaited) return;
    this.awaited = null;
    if (JSON.stringify(review) !== JSON.stringify(this.review)) this.take(review);
  }

  take(review) {
    [this.review, this.items, this.signature] = [review, review.items?.map((item) => ({ ...item })) ?? NO_ITEMS, null];
    this.on.changed();
  }

  // The rows of all the listed points that are on the map.
  get rows() {
    return this.items.flatMap(({ rows = [] }) => rows);
  }

  // `coloring` is the column in the legend.
  show(points, coloring) {
    const { review, items } = this, signature = JSON.stringify([points.table, coloring?.name, coloring?.labels]);
    this.points = points;
    if (!review.heading) return this.stepper.hide();
    if (signature !== this.signature) {
      const rowOf = points.finder(items.flatMap(({ keys }) => keys));
      for (const item of items) {
        const rows = item.keys.map(rowOf);
        Object.assign(item, { title: rows[0] === null ? item.title ?? String(item.keys[0]) : points.title(rows[0]), row: rows[0], rows: rows.filter((row) => row !== null) });
      }
      const note = review.problem ? make("span.problem", { role: "alert" }, review.problem) : review.note;
      this.stepper.show(make("b", {}, review.heading), note, items, (item) => this.line(item, coloring));
      this.element.setAttribute("aria-busy", !review.items && !review.problem);
      if (items.length && this.menu.matches(":focus")) this.stepper.list.focus({ preventScroll: true }); // or ↓ asks for another list
      this.signature = signature;
    }
    this.showAccepted();
  }

  line(item, coloring) {
    const { label, suggested, score, count } = item, tag = (text) => labelTag(text, coloring);
    const onclick = (event) => {
      event.stopPropagation();
      this.accept(item);
    };
    item.button = this.review.column && suggested != null && this.labeler.offers.can_label && make("button.chip.accept", { onclick });
    return pointLine(this.points, item, [
      make("span.tags", {},
        label === null ? make("span.tag.faint", {}, "like nothing known") : label && tag(label),
        suggested && make("span.tag", {}, label && make("span.faint", {}, "→ "), tag(suggested)),
        count && make("span.tag", {}, `${counted(count)} copies`)),
      score != null && make("small.score", {}, score.toFixed(2)), item.button,
    ], this.on);
  }

  canAccept({ button }) {
    return button && !button.disabled;
  }

  accept({ keys, suggested }) {
    this.labeler.send(this.review.column, suggested, { keys });
    this.stepper.list.focus({ preventScroll: true });
  }

  // Tell which suggestions have been accepted, and which wait for the kernel.
  showAccepted() {
    const { points, labeler } = this, target = labeler.target(this.review.column);
    const waiting = new Set(labeler.waiting.map(({ keys }) => JSON.stringify(keys)));
    const accepted = new Set(labeler.state.accepted?.map((change) => JSON.stringify(change)));
    for (const { button, row, keys, suggested } of this.items.filter(({ button }) => button)) {
      const isStored = row !== null && points.columns.has(target) && points.value(target, row) === suggested;
      const isDone = isStored || accepted.has(JSON.stringify([target, keys, suggested]));
      const text = waiting.has(JSON.stringify(keys)) ? "Waits" : isDone ? "Accepted" : "Accept";
      if (button.textContent !== text) Object.assign(button, { textContent: text, disabled: text !== "Accept" });
    }
  }
}
