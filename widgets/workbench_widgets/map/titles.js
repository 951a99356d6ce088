// What is written over the points: the clusters' titles, marks on single points, and the card of a hovered one.
import { fill, make } from "./dom.js";
import { LAYERS } from "./dots.js";
import { leaderOf, overlap, Room } from "./placing.js";

const AREA_PER_TITLE = 24_000, MOST_COVERED = 0.03, SETTLING_MILLISECONDS = 150, MOST_VALUES = 12, GAP = 5;
const moveTo = (element, [x, y]) => (element.style.translate = `${Math.round(x)}px ${Math.round(y)}px`);
const lineOf = (kind, [[x1, y1], [x2, y2]]) => make(kind, { x1, y1, x2, y2 });

export class Writing {
  constructor(stage) {
    Object.assign(this, { stage, marks: [], showsTitles: true, sizes: new Map(), placed: [] });
    [this.lines, this.words] = [make("svg.sheet"), make("div.sheet")];
    [this.ring, this.card] = [make("div.ring.hovered", { hidden: "" }), make("div.card", { role: "tooltip", hidden: "" })];
    stage.tools.before(this.lines, this.words, this.ring);
    stage.element.append(this.card);
  }

  // A mark has a `place` and a `title`. It may have a line `from` another place, or be an added point with `values`.
  write() {
    const { stage } = this, taken = [[0, 0, 44, stage.tools.offsetHeight + 12]]; // the first box is the toolbar
    // Return a mark's name beside it, or nothing if that would cover a box that is taken.
    const nameOf = ({ title, place }) => {
      const element = make("div.name", {}, title), [width, height] = this.measure(element), [x, y] = stage.toScreen(place);
      const left = Math.max(2, Math.min(stage.width - width - 2, x + 10)), top = y - height / 2;
      const box = [left - GAP, top - GAP / 2, left + width + GAP, top + height + GAP / 2];
      if (taken.some((other) => overlap(box, other))) return;
      taken.push(box);
      moveTo(element, [left, top]);
      return element;
    };
    const marks = this.marks.filter(({ place }) => stage.sees(place)).flatMap((mark) => [this.ringOf(mark), nameOf(mark)]);
    const links = this.marks.filter(({ from }) => from).map(({ from, place }) => lineOf("line", [from, place].map((end) => stage.toScreen(end))));
    const titles = this.showsTitles ? this.titlesBeside(taken) : [];
    fill(this.words, titles.map(({ element }) => element), marks);
    fill(this.lines, titles.map(({ leader }) => leader), links);
    this.hover(this.hovered);
  }

  // Return the titles, each with its line. While the map is moved they go with their points, and then find new room.
  titlesBeside(taken) {
    const { stage } = this, view = [stage.centre, stage.zoom].join();
    const content = [stage.points, stage.dots.layer, stage.width, stage.height, taken.length];
    const isMoving = this.view !== undefined && view !== this.view;
    if (isMoving) {
      clearTimeout(this.settling);
      this.settling = setTimeout(() => {
        this.content = null;
        stage.redraw();
      }, SETTLING_MILLISECONDS);
    } else if (content.some((part, index) => part !== this.content?.[index])) {
      [this.placed, this.content] = [this.place(taken), content];
    }
    this.view = view;
    return this.placed.filter(({ place }) => stage.sees(place)).map(({ element, place, offset, size }) => {
      const spot = stage.toScreen(place), [left, top] = [spot[0] + offset[0], spot[1] + offset[1]];
      const leader = lineOf("line.leader", leaderOf([left, top, left + size[0], top + size[1]], spot));
      leader.style.setProperty("--own", element.style.getPropertyValue("--own"));
      leader.classList.toggle("faded", element.classList.contains("faded"));
      moveTo(element, [left, top]);
      return { element, leader };
    });
  }

  // Find room for the titles that matter most. titling.py describes them.
  place(taken) {
    const { stage } = this, { points, dots, width, height, zoom } = stage;
    const all = (!dots.column?.ends && points.titlesByColumn.get(dots.column?.name)) || points.titles;
    const deepest = Math.log2(Math.max(1, zoom)) + 0.1; // each doubling of the zoom reveals one finer level
    const isMostly = ({ rows }, layer) => rows.filter((row) => dots.layer(row) === layer).length > 0.75 * rows.length;
    const titles = all.filter((title) => title.level <= deepest && stage.sees(points.place(title)) && !isMostly(title, LAYERS.hidden));
    if (!titles.length) return [];
    const [across, up] = stage.units, [x, y] = stage.toScreen([0, 0]), { places } = points;
    const spotOf = (row) => (dots.layer(row) === LAYERS.hidden ? null : [x + across * places[2 * row], y - up * places[2 * row + 1]]);
    const room = new Room(width, height, points.count, spotOf, taken), placed = [];
    const before = new Map(this.placed.map(({ text, offset }) => [text, offset]));
    const most = Math.max(6, (width * height) / AREA_PER_TITLE), hasParts = all.some((title) => title.is_part && !title.level);
    // From afar, a title lies clear of the points or is left out. Close up there may be no such room, so it stays near.
    const isClose = zoom > 1.5, reach = isClose ? 90 : 0.25 * Math.max(width, height);
    for (const title of titles.slice(0, 3 * most)) {
      if (placed.length >= most) break;
      const kind = title.level ? ".finer" : title.is_class && hasParts ? ".whole" : title.is_part || titles.length > 30 ? ".part" : "";
      const element = make(`div.cluster-title${kind}`, {}, title.text, title.note && make("i", {}, title.note));
      const place = points.place(title), spot = stage.toScreen(place), size = this.measure(element);
      element.style.width = `${size[0]}px`;
      const found = room.take(spot, size, reach, isClose ? 1 : MOST_COVERED, before.get(title.text));
      if (!found) continue;
      if (title.color) element.style.setProperty("--own", title.color);
      element.classList.toggle("covering", found.covered > MOST_COVERED);
      element.classList.toggle("faded", isMostly(title, LAYERS.dimmed));
      placed.push({ element, text: title.text, place, size, offset: [found.box[0] - spot[0], found.box[1] - spot[1]] });
    }
    return placed;
  }

  measure(element) {
    const key = element.className + element.textContent;
    if (!this.sizes.has(key)) {
      this.words.append(element);
      // A title that wraps keeps its greatest width, so its lines are measured.
      const lines = document.createRange();
      lines.selectNodeContents(element.firstChild ?? element);
      const wraps = element.matches(".cluster-title") && !element.lastElementChild;
      this.sizes.set(key, [wraps ? Math.ceil(lines.getBoundingClientRect().width) + 11 : element.offsetWidth, element.offsetHeight]);
    }
    return this.sizes.get(key);
  }

  ringOf(mark) {
    const hovering = { onpointerenter: () => this.hover(mark), onpointerleave: () => this.hover() };
    const ring = mark.values ? make("div.ring.added", hovering) : make(mark.from ? "div.ring.small" : "div.ring");
    moveTo(ring, this.stage.toScreen(mark.place));
    return ring;
  }

  // Show a point's card, with as many values as fit, or hide the card if there is no point.
  hover(point) {
    const { stage, card } = this;
    this.hovered = point;
    card.hidden = this.ring.hidden = !point || !stage.sees(point.place);
    if (card.hidden) return;
    const order = point.order ?? Object.keys(point.values);
    const values = order.map((name) => [name, point.values[name]]).filter(([, value]) => value !== null);
    values.sort(([one], [other]) => (other === this.first) - (one === this.first));
    let count = Math.min(values.length, MOST_VALUES);
    do this.fillCard(point, values, count);
    while (card.offsetHeight > stage.height - 8 && count-- > 0);
    const [x, y] = stage.toScreen(point.place), { offsetWidth: width, offsetHeight: height } = card;
    moveTo(this.ring, [x, y]);
    const left = x + 14 + width < stage.width ? x + 14 : Math.max(4, x - 14 - width);
    moveTo(card, [left, Math.max(4, Math.min(stage.height - height - 4, y - 14))]);
  }

  fillCard({ title, picture }, values, count) {
    const listed = values.slice(0, count).flatMap(([name, value]) => [make("dt", {}, name), make("dd", {}, value)]);
    const rest = values.length - count;
    fill(this.card, make("b", {}, title), picture, count && make("dl", {}, listed), rest && make("small", {}, `and ${rest} more`));
  }
}
