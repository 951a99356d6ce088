// The map: its controls and their state. It is the same in a notebook and on a page; only the host differs.
//
// A scene has tracks (UMAP, PCA), each a list of frames. A frame's `table` is the key of its set of points.
import { Points, unpack } from "./data.js";
import { Details } from "./details.js";
import { counted, fill, iconButton, keepOwnKeys, make, setOptions } from "./dom.js";
import { LAYERS, painter } from "./dots.js";
import { Filters } from "./filters.js";
import { Pictures } from "./images.js";
import { Labeler } from "./labeler.js";
import { Legend } from "./legend.js";
import { Marks } from "./marks.js";
import { Review } from "./review.js";
import { Selector } from "./selector.js";
import { Stage } from "./stage.js";
import { Writing } from "./titles.js";

const MOST_MARKED = 20, TYPING_MILLISECONDS = 250, REPLAY_MILLISECONDS = 450;
export const LOADING = "Loading the map…";
const LOST = "The map cannot be drawn, since the browser has ended its use of WebGL. Display it again, or reload the page.";
const openMaps = (globalThis.workbenchMaps ??= new Set());

export const partKeys = ({ key, table, images }) => [key, table, images].filter(Boolean);

// A host has the `library`, and `part(key)`. It may have `send(message, buffers)` to reach Python,
// and `choices`, a `height`, `ownsWheel`, and a `link` that it shares with hosts of another `id`.
export async function mount(element, host) {
  try {
    return new MapView(element, host, await painter(host.library));
  } catch (error) {
    fill(element, make("p.wb-map-notice", { role: "alert" }, `The map cannot be drawn. It needs WebGL, so see that the browser has that on. (${error})`));
  }
}

class MapView {
  constructor(element, host, painter) {
    Object.assign(this, { host, choices: { ...host.choices }, parts: new Map(), answer: {}, note: "" });
    const selector = (this.selector = new Selector(this)), hover = (row) => this.hover(row);
    const pick = (row) => selector.choose(row === undefined ? [] : [row], { isExact: true });
    this.stage = new Stage(painter, { drawn: () => this.drawOver(), hover, click: pick, lasso: (rows) => selector.choose(rows) }, host.ownsWheel);
    this.pictures = new Pictures(this.stage);
    this.marks = new Marks(this.stage);
    this.writing = new Writing(this.stage);
    this.legend = new Legend({
      hide: () => this.paint(), select: (test) => selector.choose(this.points.where(test)),
      switched: this.choices.switched, switch: (switched) => this.choose({ switched }),
    });
    this.filters = new Filters((isFinal) => selector.refilter(isFinal));
    const on = {
      pick, hover, clear: () => selector.clear(), look: (row) => this.look(row), visit: (item) => this.visit(item),
      picture: (row, size) => this.pictures.thumbnail(row, size), selected: () => this.selected(),
      send: (message, buffers) => host.send(message, buffers), color: (color) => this.choose({ color }),
      changed: () => this.points && this.describe(),
    };
    this.labeler = new Labeler(on);
    this.review = new Review(on, this.labeler);
    this.details = new Details(on, this.labeler);
    this.build(element);
    this.watchers = ["lost", "restore"].map((event) => painter.regl.on(event, () => {
      this.showNotice();
      this.stage.redraw();
    }));
    openMaps.add(this);
  }

  build(element) {
    const typed = (isEntered) => {
      clearTimeout(this.typing);
      this.typing = setTimeout(() => this.selector.find(isEntered), isEntered ? 0 : TYPING_MILLISECONDS);
    };
    this.search = make("input", {
      type: "search", placeholder: "Search by name or text", "aria-label": "Search by name or text",
      oninput: () => typed(false), onkeydown: (event) => event.key === "Enter" && typed(true),
    });
    this.track = make("select", { "aria-label": "Projection", onchange: () => this.choose({ track: this.track.value }) });
    this.color = make("select", { "aria-label": "Colour", onchange: () => this.choose({ color: this.color.value }) });
    this.colorField = make("span.field", {}, make("span.faint", {}, "Colour"), this.color);
    this.slider = make("input", { type: "range", min: 0, "aria-label": "Replay", oninput: () => this.hold(+this.slider.value) });
    this.player = iconButton("Play", "M5 3l8 5-8 5z", () => this.play(!this.playing));
    this.replay = make("div.replay", {}, this.player, this.slider);
    this.titler = iconButton("Titles", "M3 5V3h10v2M8 3v10M6 13h4", () => {
      this.titler.setAttribute("aria-pressed", (this.writing.showsTitles = !this.writing.showsTitles));
      this.writing.write();
    });
    this.titler.setAttribute("aria-pressed", true);
    this.stage.tools.append(this.titler);
    this.caption = make("p.caption");
    const selectAdded = () => this.selector.choose(this.points.where((row) => row >= this.points.count - this.points.added));
    this.added = make("button.chip.new-points", { title: "Select the added points", hidden: "", onclick: selectAdded });
    this.root = make("div.wb-map", { hidden: "", "data-lm-suppress-shortcuts": true, onkeydown: keepOwnKeys },
      make("div.bar", {}, this.search, this.filters.menu, this.review.menu, this.added, make("span.gap"), this.track, this.colorField),
      this.filters.element, make("div.scene", {}, this.stage.element, this.legend.element), this.replay,
      make("div.under", {}, this.caption, this.labeler.status), make("div.panels", {}, this.review.element, this.details.element));
    if (this.host.height) this.root.style.setProperty("--height", `${this.host.height}px`);
    this.notice = make("p.wb-map-notice", { hidden: "" });
    fill(element, this.notice, this.root);
  }

  // Say why nothing is drawn, or nothing new.
  showNotice() {
    const problem = this.stage.dots.isLost ? LOST : this.failure, text = problem || (this.points ? "" : LOADING);
    this.notice.setAttribute("role", problem ? "alert" : "status");
    if (text !== this.notice.textContent) this.notice.textContent = text;
    this.notice.hidden = !text;
  }

  setScene(scene) {
    this.scene = scene;
    const keys = new Set(scene.tracks.flatMap(({ frames }) => frames.flatMap(partKeys)));
    for (const key of this.parts.keys()) if (!keys.has(key)) this.parts.delete(key);
    return this.update();
  }

  setNote(note) {
    this.note = note;
    const sentences = [this.points?.caption, this.points?.trust].filter(Boolean).map((text) => `${text}. `);
    fill(this.caption, sentences, make("span.faint", {}, [this.pictures.note, note].filter(Boolean).join(" ")));
  }

  setAnswer(answer) {
    this.answer = answer;
    if (this.points) this.describe();
  }

  setOffers(offers) {
    this.labeler.offers = offers;
    if (this.points) this.describe();
  }

  choose(choices) {
    Object.assign(this.choices, choices);
    this.host.send?.({ choices: this.choices });
    this.update();
  }

  // At its end the slider follows the run. Elsewhere it holds a step while frames are added.
  hold(index) {
    this.choose({ step: index < this.frames.length - 1 ? this.frames[index].step : null });
  }

  play(isOn) {
    clearInterval(this.playing);
    const advance = () => {
      this.hold(+this.slider.value + 1);
      if (this.choices.step === null) this.play(false);
    };
    this.playing = isOn && setInterval(advance, REPLAY_MILLISECONDS);
    this.player.setAttribute("aria-pressed", isOn);
    if (isOn && this.slider.value === this.slider.max) this.hold(0);
  }

  // One frame is unpacked at a time, and then the latest that was asked for, so that a fast run cannot starve the screen.
  update() {
    const { tracks } = this.scene, { step } = this.choices;
    if (!tracks.length) return;
    const { name, frames } = tracks.find(({ name }) => name === this.choices.track) ?? tracks[0];
    const gaps = frames.map((frame) => Math.abs(frame.step - (step ?? frames.at(-1).step)));
    const index = gaps.indexOf(Math.min(...gaps));
    [this.trackName, this.frames, this.wanted] = [name, frames, frames[index]];
    Object.assign(this.slider, { max: frames.length - 1, value: index });
    [this.track.hidden, this.replay.hidden] = [tracks.length < 2, frames.length < 2];
    this.showNotice();
    return (this.loading = Promise.allSettled([this.loading]).then(() => this.load(this.wanted)));
  }

  async load(frame) {
    try {
      if (frame.key !== this.points?.key) await this.replacePoints(frame);
      if (!openMaps.has(this)) return;
      this.nameProjection();
      this.paint();
      this.describe();
      this.failure = "";
    } catch (error) {
      this.parts.clear();
      this.failure = `The map could not be drawn. Reload the page, or make one of fewer points. (${error})`;
    }
    this.showNotice();
  }

  // Where UMAP lacks a frame, its track has that of PCA, which is the last track. The menu names what is drawn.
  nameProjection() {
    const { tracks } = this.scene, names = tracks.map(({ name }) => name);
    const drawn = tracks.findLast(({ frames }) => frames.some(({ key }) => key === this.points.key));
    if (!drawn) return; // a newer frame is about to replace it
    const isStandIn = drawn.name !== this.trackName && this.points.key === this.wanted.key;
    const labels = names.map((name) => (isStandIn && name === this.trackName ? `${name} (not computed)` : name));
    setOptions(this.track, names, drawn.name, labels);
  }

  async replacePoints(frame) {
    for (const key of [frame.table, frame.key]) if (!this.parts.has(key)) this.parts.set(key, unpack(this.host.part(key)));
    const [table, framePart] = await Promise.all([this.parts.get(frame.table), this.parts.get(frame.key), this.pictures.load(frame.images, this.host.part)]);
    if (!openMaps.has(this)) return;
    const before = this.points;
    this.stage.show((this.points = new Points(frame, table, framePart)));
    this.root.hidden = false;
    this.setNote(this.note);
    this.hover(before?.table === frame.table ? this.hovered : undefined);
    this.labeler.points = this.points;
    const passOthers = this.filters.setPoints(this.points);
    if (!before) this.selector.takeUp();
    else if (before.table !== frame.table) this.selector.carry(before);
    else if (passOthers && !this.selector.selection.isNamed) this.selector.apply({ isRepeat: true });
    this.showSpread();
  }

  // Give each point its colour and its layer.
  paint() {
    const { points } = this, { rows, search, passes, isExact } = this.selector.selection;
    const name = [this.choices.color, this.scene.color, ...points.menu].find((name) => points.menu.includes(name));
    setOptions(this.color, points.menu, (this.writing.first = name));
    this.colorField.hidden = !points.menu.length;
    this.legend.show(points.columns.get(name), points);
    const { column } = this.legend, isChosen = new Uint8Array(points.count);
    for (const row of rows) isChosen[row] = 1;
    // Around a single click, the others stay as the filters have them.
    const dimsAll = rows.length > 1 || (rows.length && search) || (passes && !isExact);
    this.stage.dots.paint(points.count, column, (row) => {
      if (this.legend.hides(row) && !(isChosen[row] && (search || isExact))) return LAYERS.hidden;
      if (isChosen[row]) return LAYERS.chosen;
      if (dimsAll || (passes && !passes(row))) return LAYERS.dimmed;
      return column && column.codes[row] >= column.absent ? LAYERS.behind : LAYERS.plain;
    });
    this.stage.redraw();
  }

  // Draw all that lies over the points.
  drawOver() {
    this.pictures.draw();
    this.marks.draw((row) => this.stage.dots.layer(row) === LAYERS.dimmed);
    this.writing.write();
  }

  get linked() {
    const { link, id } = this.host;
    return [...openMaps].filter(({ points, host }) => points && link && host.link === link && host.id !== id);
  }

  hover(row, isEcho) {
    this.hovered = row;
    this.writing.hover(row === undefined ? null : { ...this.points.record(row), place: this.points.at(row), picture: this.pictures.thumbnail(row, 112) });
    for (const other of isEcho ? [] : this.linked) {
      other.hover(row === undefined ? row : other.points.matching(this.points, [row])[0], true);
    }
  }

  // Show a point's card, and move the map if the point is out of sight.
  look(row) {
    this.bringIntoSight(row);
    this.hover(row);
  }

  bringIntoSight(row) {
    const { stage } = this, place = this.points.at(row);
    if (stage.width && !stage.sees(place)) stage.look(place, stage.zoom);
  }

  // Select the points of an item in a list. Only Python can place those that are beyond the sample.
  visit({ row, rows = row === null ? [] : [row], keys }) {
    if (rows.length < keys.length) return this.selector.chooseByName(keys);
    this.selector.choose(rows, { isExact: true });
    this.bringIntoSight(rows[0]);
  }

  // Python's answer to the present selection, if it has come.
  get ownAnswer() {
    return this.answer.ticket === this.selector.selection.ticket ? this.answer : {};
  }

  // Return the selected points, as a label needs them.
  selected() {
    const { rows, ticket } = this.selector.selection;
    return { rows, table: this.points.table, beyond: this.ownAnswer.beyond && ticket };
  }

  showSelection() {
    const { rows } = this.selector.selection;
    if (rows.length === 1) this.bringIntoSight(rows[0]);
    this.paint();
    this.showSpread();
    this.describe();
  }

  showSpread() {
    const { rows, passes } = this.selector.selection;
    this.filters.show(rows.length > 1 || passes ? rows : undefined);
  }

  // Update the marks on the map and the panels under it, from the selection and Python's answer to it.
  describe() {
    const { points, ownAnswer: answer, selector: { selection } } = this;
    if (answer.is_exact && selection.rows.length) {
      selection.rows = new Uint32Array(); // the entity of that very name is one of those beyond the sample
      this.paint();
    }
    const mark = (row) => ({ title: points.title(row), place: points.at(row) });
    const areFew = selection.rows.length <= (selection.search ? 5 : 1) * MOST_MARKED;
    const marks = Array.from((areFew ? selection.rows : selection.first ?? []).slice(0, MOST_MARKED), mark);
    const isPlaced = answer.frame === points.key || (answer.track === this.trackName && (this.choices.step ?? null) === null);
    const beyond = isPlaced ? (answer.added ?? []).filter(({ x }) => x !== null) : [];
    marks.unshift(...beyond.map((hit) => ({ ...hit, place: points.place(hit) })));
    const near = (answer.neighbors ?? []).filter(({ row }) => row !== null && marks.length);
    const addedNames = new Set(points.pins.length ? points.names.slice(points.count - points.added) : []);
    const isWanted = ({ title }) => !addedNames.has(title) || !(selection.rows.length || selection.passes); // a selection marks its own
    const pins = points.pins.filter(isWanted).map((pin) => ({ ...pin, place: points.place(pin) }));
    this.writing.marks = [...marks, ...near.map(({ row }) => ({ ...mark(row), from: marks[0].place })), ...pins];
    [this.added.hidden, this.added.textContent] = [!points.added, `${counted(points.added)} added`];
    this.review.offer(this.labeler.offers, points.added > 0);
    this.review.show(points, this.legend.column);
    this.marks.listed = this.review.rows;
    this.details.show(points, selection, answer, this.legend.column);
    this.stage.redraw();
  }

  destroy() {
    openMaps.delete(this);
    this.watchers.forEach((watcher) => watcher.cancel());
    clearInterval(this.playing);
    clearTimeout(this.typing);
    this.stage.destroy();
  }
}
