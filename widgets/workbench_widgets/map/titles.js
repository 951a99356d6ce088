// What is written over the points: the clusters' titles, marks on single points, and the card of a hovered one.
import { fill, make } from "./dom.js";

const MOST_TITLES = 60, MOST_VALUES = 12, GAP = 5;
const moveTo = (element, [x, y]) => (element.style.translate = `${Math.round(x)}px ${Math.round(y)}px`);

export class Writing {
  constructor(stage) {
    Object.assign(this, { stage, marks: [], showsTitles: true, sizes: new Map() });
    [this.lines, this.words] = [make("svg.sheet"), make("div.sheet")];
    [this.ring, this.card] = [make("div.ring.hovered", { hidden: "" }), make("div.card", { role: "tooltip", hidden: "" })];
    stage.tools.before(this.lines, this.words, this.ring);
    stage.element.append(this.card);
  }

  // A mark has a `place` and a `title`. It may have a line `from` another place, or be an added point with `values`.
  write() {
    const { stage } = this, taken = [[0, 0, 44, stage.tools.offsetHeight + 12]];
    // Return a label at a spot, or nothing if it would cover a box that is `taken`. The first box is the toolbar.
    const put = (kind, text, [x, y], isBeside) => {
      const element = make(`div.${kind}`, {}, text), [width, height] = this.measure(element);
      const left = Math.max(2, Math.min(stage.width - width - 2, isBeside ? x + 10 : x - width / 2)), top = y - height / 2;
      const box = [left - GAP, top - GAP / 2, left + width + GAP, top + height + GAP / 2];
      if (taken.some((other) => box[0] < other[2] && other[0] < box[2] && box[1] < other[3] && other[1] < box[3])) return;
      taken.push(box);
      moveTo(element, [left, top]);
      return element;
    };
    const seen = this.marks.filter(({ place }) => stage.sees(place));
    const written = seen.flatMap((mark) => [this.ringOf(mark), put("name", mark.title, stage.toScreen(mark.place), true)]);
    // Each doubling of the zoom reveals one finer level of titles.
    const deepest = Math.log2(Math.max(1, stage.zoom)) + 0.1;
    const titles = this.showsTitles ? stage.points.titles.filter(({ level }) => level <= deepest) : [];
    for (const title of titles.sort((one, other) => one.level - other.level || other.size - one.size)) {
      const place = stage.points.place(title);
      if (taken.length > MOST_TITLES || !stage.sees(place)) continue;
      written.push(put(title.level ? "cluster-title.finer" : "cluster-title", title.text, stage.toScreen(place)));
    }
    fill(this.words, written);
    fill(this.lines, this.marks.filter(({ from }) => from).map(({ from, place }) => {
      const [[x1, y1], [x2, y2]] = [stage.toScreen(from), stage.toScreen(place)];
      return make("line", { x1, y1, x2, y2 });
    }));
    this.hover(this.hovered);
  }

  measure(element) {
    const key = element.className + element.textContent;
    if (!this.sizes.has(key)) {
      this.words.append(element);
      this.sizes.set(key, [element.offsetWidth, element.offsetHeight]);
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
    do this.fillCard(point.title, values, count);
    while (card.offsetHeight > stage.height - 8 && count-- > 0);
    const [x, y] = stage.toScreen(point.place), { offsetWidth: width, offsetHeight: height } = card;
    moveTo(this.ring, [x, y]);
    const left = x + 14 + width < stage.width ? x + 14 : Math.max(4, x - 14 - width);
    moveTo(card, [left, Math.max(4, Math.min(stage.height - height - 4, y - 14))]);
  }

  fillCard(title, values, count) {
    const listed = values.slice(0, count).flatMap(([name, value]) => [make("dt", {}, name), make("dd", {}, value)]);
    const rest = values.length - count;
    fill(this.card, make("b", {}, title), count && make("dl", {}, listed), rest && make("small", {}, `and ${rest} more`));
  }
}
