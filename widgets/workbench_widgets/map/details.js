// The panel under the map that describes a selection: a count, pictures, a table, and whatever Python has answered.
// An answer may have `phrases` on what sets the points apart; `neighbors` of a single one, and `where` they were sought;
// and `added`, the first of the `beyond` points that were found or named but that a sampled map lacks.
import { counted, fill, make } from "./dom.js";
import { searchedColumns } from "./search.js";
import { labelTag, pointLine, Stepper, valueOf } from "./stepper.js";

const MOST_ROWS = 100, MOST_COLUMNS = 60;
const HINT = "Click a point, or Shift and drag to lasso. Scroll to zoom after a click. In the legend, dots hide and names select.";

export class Details {
  // `on` has pick(row), visit(point), hover(row), look(row), picture(row) and clear(). `labeler` has a `button` and a `form`.
  constructor(on, labeler) {
    const step = ({ row }) => (row === null ? on.hover() : on.look(row));
    Object.assign(this, { on, labeler, neighbors: new Stepper("Neighbours", { step, enter: on.visit, click: on.visit }) });
    [this.count, this.notes, this.body] = [make("span"), make("span.faint"), make("div")];
    this.summary = make("div.summary", {}, this.count, this.notes, labeler.button, make("button.chip", { onclick: on.clear }, "Clear"));
    this.element = make("div.details", {}, this.summary, labeler.form, this.body, this.neighbors.element);
    this.neighbors.list.addEventListener("blur", () => on.hover());
  }

  // `coloring` is the column in the legend.
  show(points, selection, answer, coloring) {
    // While the pointer is over the panel, it is rebuilt only if its content has changed.
    const labels = points.labeled.length && points.key;
    const signature = JSON.stringify([selection.ticket, points.table, labels, coloring?.name, { ...answer, frame: 0, added: answer.added?.length }]);
    const isSame = signature === this.signature, { scrollLeft, scrollTop } = this.body.querySelector(".rows") ?? {};
    if (isSame && this.element.matches(":hover")) return;
    this.signature = signature;
    const total = selection.rows.length + (answer.beyond ?? 0), hasTried = selection.search || selection.passes;
    this.summary.hidden = !total && !selection.passes;
    this.labeler.offer(total);
    fill(this.count, !this.summary.hidden && make("b", {}, `${counted(total)} ${selection.search ? "found" : "selected"}`));
    fill(this.notes, total && notesOn(points, selection, answer));
    if (total) fill(this.body, this.contents(points, selection, answer, coloring));
    else fill(this.body, hasTried ? make("p.faint", {}, whyNone(points, selection)) : make("p.faint.hint", {}, HINT));
    this.body.querySelector(".rows")?.scrollTo(scrollLeft, isSame ? scrollTop : 0);
    if (total && answer.neighbors) this.showNeighbors(points, answer.added?.[0]?.title ?? points.title(selection.rows[0]), answer, coloring);
    else this.neighbors.hide();
  }

  // The rows in `first` are exact matches of the search, which are listed before all others.
  contents(points, { rows, first }, { phrases = [], added = [] }, coloring) {
    const { on } = this, listed = [...new Set([...(first ?? []), ...rows.subarray(0, MOST_ROWS)])].slice(0, MOST_ROWS);
    const inOrder = [...points.columns.keys()].filter((name) => points.menu.includes(name));
    const columns = [...new Set([points.textColumn, coloring?.name, ...points.labeled, ...inOrder])].filter(Boolean).slice(0, MOST_COLUMNS);
    const line = (point, events) => {
      const cells = [point.title, ...columns.map((name) => valueOf(points, point, name) ?? "")];
      return make("tr", events, cells.map((text) => make("td", { title: text }, text)));
    };
    const pointing = (row) => ({ onclick: () => on.pick(row), onpointerenter: () => on.hover(row), onpointerleave: () => on.hover() });
    const onMap = listed.map((row) => line({ row, title: points.title(row) }, { ...pointing(row), class: "on-map" }));
    const table = make("table", {},
      make("tr", {}, ["name", ...columns].map((name) => make("th", {}, name))),
      onMap.splice(0, first?.length ?? 0), added.map((hit) => line({ ...hit, row: null }, {})), onMap);
    const pictures = listed.flatMap((row) => {
      const picture = on.picture(row);
      return picture ? make("button", { ...pointing(row), "aria-label": points.title(row) }, picture) : [];
    });
    return [
      phrases.length && make("div.chips.apart", {}, make("span.faint", {}, "What sets them apart:"), phrases.map((text) => make("span.chip", {}, text))),
      pictures.length && make("div.gallery", {}, pictures),
      make("div.rows", {}, table),
    ];
  }

  showNeighbors(points, title, { neighbors, where }, coloring) {
    const lineOf = (point) => {
      const label = coloring && coloring.name !== points.textColumn && labelTag(valueOf(points, point, coloring.name), coloring);
      return pointLine(points, point, [make("span.tags", {}, label), make("small.score", {}, point.score.toFixed(2))], this.on);
    };
    this.neighbors.show(["Nearest to ", make("b", {}, title), make("span.faint", {}, ` ${where}`)], "", neighbors, lineOf);
  }
}

function notesOn(points, { rows, search, passes }, { beyond = 0, added = [] }) {
  const arePlaced = added.every(({ x }) => x !== null);
  return [
    beyond && `${counted(beyond)} not in the sample${arePlaced && beyond === added.length ? ", and added to the map" : ""}.`,
    passes && points.is_sample && "Filters look only at the sample.",
    (rows.length > MOST_ROWS || beyond > added.length) && `The table has the first ${Math.min(rows.length, MOST_ROWS) + added.length}.`,
    points.menu.length > MOST_COLUMNS && `${MOST_COLUMNS} of ${counted(points.menu.length)} columns are shown.`,
    search && noteOnCuts(points),
  ].filter(Boolean).join(" ");
}

function noteOnCuts(points) {
  const cut = searchedColumns(points).find((column) => column.cut_at);
  return cut ? `Only the first ${counted(cut.cut_at)} characters of ${cut.name} are searched.` : "";
}

function whyNone(points, { search, passes }) {
  if (!search) return "No point passes the filters.";
  const scope = points.is_sample ? `the ${counted(points.count)} points on this map` : "the points";
  return `None of ${scope} ${passes ? "that pass the filters " : ""}has “${search}” in its name or text. ${noteOnCuts(points)}`;
}
