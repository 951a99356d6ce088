// The panel under the map that describes a selection: a count, a table, and whatever Python has answered.
// An answer may have `phrases` on what sets the points apart; `neighbors` of a single one, and `where` they were sought;
// and `added`, the hits of a search that a sampled map lacks.
import { counted, make } from "./dom.js";

const MOST_ROWS = 100, MOST_COLUMNS = 8;

// Return the panel's elements. The rows in `first` are exact matches of the search, which are listed before all others.
// `on` has pick(row), hover(row) and clear().
export function details(points, { rows, search, first }, { phrases = [], neighbors, where, added = [] }, on) {
  const total = rows.length + added.length;
  if (!total) {
    const scope = points.is_sample ? `the ${counted(points.count)} points on this map` : "the points";
    return search && make("p.faint", {}, `None of ${scope} has “${search}” in its name.`);
  }
  const listed = [...new Set([...(first ?? []), ...rows.subarray(0, MOST_ROWS)])].slice(0, MOST_ROWS);
  const columns = points.menu.slice(0, MOST_COLUMNS);
  const line = ({ title, values }, events) => {
    const cells = [title, ...columns.map((name) => values[name] ?? "")];
    return make("tr", events, cells.map((text) => make("td", { title: text }, text)));
  };
  const pointing = (row) => ({ onclick: () => on.pick(row), onpointerenter: () => on.hover(row), onpointerleave: () => on.hover() });
  const onMap = listed.map((row) => line(points.record(row), { ...pointing(row), class: "on-map" }));
  const table = make("table", {},
    make("tr", {}, ["name", ...columns].map((name) => make("th", {}, name))),
    onMap.splice(0, first?.length ?? 0), added.map((hit) => line(hit, {})), onMap);
  const notes = [
    added.length && `${counted(added.length)} not in the sample, and added to the map.`,
    rows.length > MOST_ROWS && `The table has the first ${MOST_ROWS}.`,
    points.menu.length > MOST_COLUMNS && `${MOST_COLUMNS} of ${counted(points.menu.length)} columns are shown.`,
  ];
  const near = neighbors?.map(({ title, score, row }) =>
    make(row === null ? "span.chip" : "button.chip", row === null ? {} : pointing(row), title, make("small", {}, ` ${score.toFixed(2)}`)));
  return [
    make("div.summary", {},
      make("b", {}, `${counted(total)} ${search ? "found" : "selected"}`), make("span.faint", {}, notes.filter(Boolean).join(" ")),
      make("button.chip", { onclick: on.clear }, "Clear")),
    phrases.length && make("div.chips.apart", {}, make("span.faint", {}, "What sets them apart:"), phrases.map((text) => make("span.chip", {}, text))),
    make("div.rows", {}, table),
    near && make("p", {}, "Nearest to ", make("b", {}, added[0]?.title ?? points.title(rows[0])), make("span.faint", {}, ` ${where}`)),
    near && make("div.chips", {}, near),
  ];
}
