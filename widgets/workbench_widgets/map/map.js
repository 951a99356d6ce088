// The map: its controls and their state. It is the same in a notebook and on a page; only the host differs.
//
// A scene has tracks (UMAP, PCA), each a list of frames. A frame's `table` is the key of its set of points.
// Each selection has a ticket, by which Python's answer to it is recognised.
import { Points, unpack } from "./data.js";
import { details } from "./details.js";
import { fill, iconButton, make, setOptions } from "./dom.js";
import { LAYERS, painter } from "./dots.js";
import { Legend } from "./legend.js";
import { Stage } from "./stage.js";
import { Writing } from "./titles.js";

const MOST_MARKED = 20, TYPING_MILLISECONDS = 250, REPLAY_MILLISECONDS = 450;
const HINT = "Click a point, or Shift and drag to lasso. Scroll to zoom after a click. In the legend, dots hide and names select.";
export const LOADING = "Loading the map…";
const LOST = "The map cannot be drawn, since the browser has ended its use of WebGL. Display it again, or reload the page.";
const openMaps = (globalThis.workbenchMaps ??= new Set());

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
    this.selection = { rows: new Uint32Array() };
    this.tickets = { prefix: `${Math.random().toString(36)} `, count: 0 };
    const pick = (row) => this.select(row === undefined ? [] : [row]);
    this.actions = { pick, hover: (row) => this.hover(row), clear: () => pick() };
    const on = { drawn: () => this.writing.write(), hover: this.actions.hover, click: pick, lasso: (rows) => this.select(rows) };
    this.stage = new Stage(painter, on, host.ownsWheel);
    this.writing = new Writing(this.stage);
    this.legend = new Legend({ hide: () => this.paint(), select: (test) => this.select(this.points.where(test)) });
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
      this.typing = setTimeout(() => this.find(isEntered), isEntered ? 0 : TYPING_MILLISECONDS);
    };
    this.search = make("input", {
      type: "search", placeholder: "Search by name", "aria-label": "Search by name",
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
    [this.caption, this.details] = [make("p.caption"), make("div.details")];
    this.root = make("div.wb-map", { hidden: "", "data-lm-suppress-shortcuts": true },
      make("div.bar", {}, this.search, this.track, this.colorField),
      make("div.scene", {}, this.stage.element, this.legend.element), this.replay, this.caption, this.details);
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
    const keys = new Set(scene.tracks.flatMap(({ frames }) => frames.flatMap(({ key, table }) => [key, table])));
    for (const key of this.parts.keys()) if (!keys.has(key)) this.parts.delete(key);
    return this.update();
  }

  setNote(note) {
    this.note = note;
    const sentences = [this.points?.caption, this.points?.trust].filter(Boolean).map((text) => `${text}. `);
    fill(this.caption, sentences, make("span.faint", {}, note));
  }

  setAnswer(answer) {
    this.answer = answer;
    if (this.points) this.describe();
  }

  // Take Python's selection. Python sends back each one made here, so those that have been replaced since are ignored.
  setSelection(selection) {
    const { ticket } = selection, { prefix, count } = this.tickets;
    const isReplaced = ticket?.startsWith(prefix) && ticket !== prefix + count;
    this.fromPython = ticket && !isReplaced ? selection : null;
    if (this.points && this.fromPython?.table === this.points.table) this.adoptSelection();
  }

  adoptSelection() {
    const { ticket, rows, search, is_entered: isEntered, is_echo: isEcho, is_repeat: isRepeat } = this.fromPython;
    this.fromPython = null;
    if (ticket === this.selection.ticket) return;
    this.search.value = search ?? "";
    const first = search ? this.points.search(search).exact : undefined;
    this.showSelection({ rows, ticket, search, isEntered, first, isEcho: isEcho && !isRepeat, isFromPython: true });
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
    const [table, framePart] = await Promise.all([this.parts.get(frame.table), this.parts.get(frame.key)]);
    if (!openMaps.has(this)) return;
    const before = this.points;
    this.stage.show((this.points = new Points(frame, table, framePart)));
    this.root.hidden = false;
    this.setNote(this.note);
    this.hover(before?.table === frame.table ? this.hovered : undefined);
    if (!before) this.takeUpSelection();
    else if (before.table !== frame.table) this.carrySelection(before);
    this.describe();
  }

  // Set the first selection. It is Python's, unless the user has meanwhile made one on a linked map.
  takeUpSelection() {
    const { fromPython } = this;
    const leader = this.linked.find(({ selection }) => selection.rows.length && !(fromPython && selection.isFromPython));
    if (leader) this.echo(leader);
    else if (fromPython?.table === this.points.table) this.adoptSelection();
    else if (fromPython?.search) {
      this.search.value = fromPython.search;
      this.find(fromPython.is_entered, true);
    } else if (fromPython?.rows.length) this.host.send({ carry_to: this.points.key }); // only Python has the old points
  }

  // Select the same entities again, now that the points have replaced those of `before`.
  carrySelection(before) {
    const { rows, search, isEntered, isEcho } = this.selection;
    const leader = this.linked.find(({ selection }) => selection.rows.length);
    if (this.fromPython?.table === this.points.table) this.adoptSelection();
    else if (search) this.find(isEntered, true);
    else if (leader && (isEcho || !rows.length)) this.echo(leader);
    else if (rows.length) this.select(this.points.matching(before, rows), { isEcho: true, isRepeat: true });
  }

  // Copy the selection of a linked map.
  echo(leader) {
    this.select(this.points.matching(leader.points, leader.selection.rows), { isEcho: true });
  }

  // Give each point its colour and its layer.
  paint() {
    const { points, selection: { rows } } = this;
    const name = [this.choices.color, this.scene.color, ...points.menu].find((name) => points.menu.includes(name));
    setOptions(this.color, points.menu, (this.writing.first = name));
    this.colorField.hidden = !points.menu.length;
    const column = points.columns.get(name), hidden = this.legend.show(column), isChosen = new Uint8Array(points.count);
    for (const row of rows) isChosen[row] = 1;
    const dimsOthers = rows.length > 1 || (rows.length && this.selection.search);
    this.stage.dots.paint(points.count, column, (row) => {
      const code = column?.codes[row];
      if (hidden[code]) return LAYERS.hidden;
      if (isChosen[row]) return LAYERS.chosen;
      return dimsOthers ? LAYERS.dimmed : column && code >= column.absent ? LAYERS.behind : LAYERS.plain;
    });
    this.stage.redraw();
  }

  get linked() {
    const { link, id } = this.host;
    return [...openMaps].filter(({ points, host }) => points && link && host.link === link && host.id !== id);
  }

  hover(row, isEcho) {
    this.hovered = row;
    this.writing.hover(row === undefined ? null : { ...this.points.record(row), place: this.points.at(row) });
    for (const other of isEcho ? [] : this.linked) {
      other.hover(row === undefined ? row : other.points.matching(this.points, [row])[0], true);
    }
  }

  // Typing shows every match. Enter narrows them to the entity of exactly that name, if there is one.
  find(isEntered, isRepeat) {
    const search = this.search.value.trim();
    if (!search) return this.select([]);
    const { all, exact } = this.points.search(search);
    this.select(isEntered && exact.length ? exact : all, { search, isEntered, isRepeat, first: exact });
  }

  // Select rows, and tell Python and linked maps. An echo is a copy, so it is not passed on to linked maps.
  // A repeat carries over a selection that was made on earlier points.
  select(chosen, { isEcho, isRepeat, ...searching } = {}) {
    const rows = Uint32Array.from(chosen), { key, table } = this.points, before = this.selection;
    if (!searching.search) this.search.value = "";
    if (rows.length || searching.search || before.rows.length || before.search || this.fromPython) {
      const ticket = this.tickets.prefix + ++this.tickets.count;
      const request = { ticket, search: searching.search, is_entered: searching.isEntered, is_echo: isEcho, is_repeat: isRepeat };
      this.host.send?.({ ...request, frame: key, table }, [rows.buffer]);
      this.fromPython = null;
      this.showSelection({ rows, ticket, isEcho: isEcho && !isRepeat, ...searching });
    }
    for (const other of isEcho ? [] : this.linked) other.echo(this);
  }

  showSelection(selection) {
    const { rows } = (this.selection = selection);
    if (rows.length === 1 && this.stage.width && !this.stage.sees(this.points.at(rows[0]))) {
      this.stage.look(this.points.at(rows[0]), this.stage.zoom);
    }
    this.describe();
    this.paint();
  }

  // Update the marks on the map and the panel under it, from the selection and Python's answer to it.
  describe() {
    const { points, selection } = this, answer = this.answer.ticket === selection.ticket ? this.answer : {};
    if (answer.is_exact && selection.rows.length) {
      selection.rows = new Uint32Array(); // the entity of that very name is one of those added
      this.paint();
    }
    const mark = (row) => ({ title: points.title(row), place: points.at(row) });
    const areFew = selection.rows.length <= (selection.search ? 5 : 1) * MOST_MARKED;
    const marks = Array.from((areFew ? selection.rows : selection.first ?? []).slice(0, MOST_MARKED), mark);
    const isPlaced = answer.frame === points.key || (answer.track === this.trackName && (this.choices.step ?? null) === null);
    if (isPlaced) marks.unshift(...(answer.added ?? []).map((hit) => ({ ...hit, place: points.place(hit) })));
    const near = (answer.neighbors ?? []).filter(({ row }) => row !== null && marks.length);
    const pins = points.pins.map((pin) => ({ ...pin, place: points.place(pin) }));
    this.writing.marks = [...marks, ...near.map(({ row }) => ({ ...mark(row), from: marks[0].place })), ...pins];
    // While the pointer is over the panel, it is rebuilt only if its content has changed.
    const signature = JSON.stringify([selection.ticket, points.table, { ...answer, frame: 0, added: answer.added?.length }]);
    if (signature !== this.told || this.details.matches(":not(:hover)")) {
      const scroll = signature === this.told ? this.details.querySelector(".rows")?.scrollTop : 0;
      fill(this.details, details(points, selection, answer, this.actions) || make("p.faint.hint", {}, HINT));
      this.details.querySelector(".rows")?.scrollTo(0, scroll);
    }
    this.told = signature;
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
