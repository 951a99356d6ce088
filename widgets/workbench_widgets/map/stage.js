// The area that the points are drawn in: its camera, its tools, and what the pointer does there.
import { counted, iconButton, make } from "./dom.js";
import { Dots, LAYERS } from "./dots.js";

const MOVE_MILLISECONDS = 400, MOST_ANIMATED = 100_000, REACH = 10;
const MARGINS = [76, 30]; // pixels for titles, beside and above the cloud
const MOST_STRETCH = 1.4; // a wide panel widens the cloud by up to this

export class Stage {
  // `on` has drawn(), hover(row), click(row) and lasso(rows). A row is undefined where there is no point.
  constructor(painter, on, ownsWheel) {
    Object.assign(this, { on, dots: new Dots(painter), centre: [0, 0], zoom: 1, movedAt: -Infinity });
    this.canvas = make("canvas", { tabindex: 0, role: "img", "aria-label": "The map" });
    this.loop = make("polygon.loop");
    this.modes = [
      iconButton("Pan", "M8 1v14M1 8h14M6 3l2-2 2 2M6 13l2 2 2-2M3 6 1 8l2 2M13 6l2 2-2 2", () => this.useLasso(false)),
      iconButton("Lasso (or Shift and drag)", "M4 10C-1 7 3 2 9 2s8 8-1 9c-5 0-5-3-3-2s1 5-2 6", () => this.useLasso(true)),
    ];
    this.tools = make("div.tools", {}, this.modes,
      iconButton("Zoom in", "M8 3v10M3 8h10", () => this.zoomBy(2)),
      iconButton("Zoom out", "M3 8h10", () => this.zoomBy(0.5)),
      iconButton("Show all", "M2 6V2h4M10 2h4v4M14 10v4h-4M6 14H2v-4", () => this.look([0, 0], 1)));
    this.far = make("button.far", { hidden: "", title: "Zoom out to them", onclick: () => this.showFarPoints() });
    this.element = make("div.plot", {}, this.canvas, make("svg.sheet", {}, this.loop), this.tools, this.far);
    this.useLasso(false);
    this.watcher = new ResizeObserver(() => this.redraw());
    this.watcher.observe(this.element);
    this.listen(ownsWheel);
  }

  useLasso(isOn) {
    this.element.classList.toggle("lassoing", (this.isLasso = isOn));
    this.modes.forEach((button, index) => button.setAttribute("aria-pressed", index === +isOn));
  }

  show(points) {
    const glides = this.points?.table === points.table && points.count <= MOST_ANIMATED;
    const [progress, from, to] = [this.progress, this.from, this.points?.places];
    this.from = glides ? to.map((value, index) => from[index] + (value - from[index]) * progress) : points.places;
    this.dots.place(this.from, points.places);
    [this.points, this.movedAt] = [points, glides ? performance.now() : -Infinity];
  }

  // How far the points have glided to their new coordinates, from 0 to 1.
  get progress() {
    return 1 - (1 - Math.min(1, (performance.now() - this.movedAt) / MOVE_MILLISECONDS)) ** 3;
  }

  // Pixels for one unit of the map, across and up.
  get units() {
    const fit = (length, axis) => Math.max(1, length / 2 - Math.min(MARGINS[axis], 0.12 * length)) / this.points.extent[axis];
    const across = fit(this.width, 0), up = fit(this.height, 1);
    return [this.zoom * Math.min(across, MOST_STRETCH * up), this.zoom * Math.min(across, up)];
  }

  get unit() {
    return this.units[1];
  }

  toScreen([x, y]) {
    const [across, up] = this.units;
    return [this.width / 2 + (x - this.centre[0]) * across, this.height / 2 - (y - this.centre[1]) * up];
  }

  toMap([x, y]) {
    const [across, up] = this.units;
    return [this.centre[0] + (x - this.width / 2) / across, this.centre[1] - (y - this.height / 2) / up];
  }

  // The first view leaves out a few points that lie far from the rest, and says so.
  countFarPoints() {
    const isFirstView = this.zoom === 1 && !this.centre.some(Boolean), { places } = this.points;
    const [x, y] = this.toMap([this.width, 0]);
    const isFar = (row) => (Math.abs(places[2 * row]) > x || Math.abs(places[2 * row + 1]) > y) && this.dots.layer(row) !== LAYERS.hidden;
    this.farRows = isFirstView ? this.points.where(isFar) : [];
    this.far.hidden = !this.farRows.length;
    this.far.textContent = `${counted(this.farRows.length)} far ${this.farRows.length === 1 ? "point" : "points"} out of view`;
  }

  showFarPoints() {
    const share = (row) => Math.max(...this.points.at(row).map((value, axis) => Math.abs(value) / this.points.extent[axis]));
    this.look([0, 0], 1 / this.farRows.reduce((most, row) => Math.max(most, share(row)), 1));
  }

  sees(place) {
    const [x, y] = this.toScreen(place);
    return x >= 0 && y >= 0 && x <= this.width && y <= this.height;
  }

  look(centre, zoom) {
    Object.assign(this, { centre, zoom });
    this.redraw();
  }

  zoomBy(factor, spot = [this.width / 2, this.height / 2]) {
    const zoom = Math.min(2000, Math.max(Math.min(0.5, this.zoom), this.zoom * factor));
    this.look(this.toMap(spot).map((fixed, axis) => fixed + ((this.centre[axis] - fixed) * this.zoom) / zoom), zoom);
  }

  redraw() {
    this.request ??= requestAnimationFrame(() => {
      this.request = null;
      [this.width, this.height] = [this.canvas.clientWidth, this.canvas.clientHeight];
      if (!this.points || !this.width) return;
      const [width, height] = [this.width, this.height].map((length) => Math.round(length * devicePixelRatio));
      if (this.canvas.width !== width || this.canvas.height !== height) Object.assign(this.canvas, { width, height });
      const { centre, units, zoom, progress } = this;
      this.dots.draw(this.canvas, { centre, units, zoom, progress });
      this.countFarPoints();
      this.on.drawn();
      this.element.setAttribute("aria-busy", progress < 1);
      if (progress < 1) this.redraw();
    });
  }

  // Return the row of the visible point nearest to a spot on the screen, if one is within reach.
  nearest(spot) {
    const pictured = this.pictureAt?.(spot);
    if (pictured !== undefined) return pictured;
    const [x, y] = this.toMap(spot), { places, count } = this.points, [across, up] = this.units;
    let best, least = REACH ** 2;
    for (let row = 0; row < count; row++) {
      const distance = ((places[2 * row] - x) * across) ** 2 + ((places[2 * row + 1] - y) * up) ** 2;
      if (distance <= least && this.dots.layer(row) !== LAYERS.hidden) [best, least] = [row, distance];
    }
    return best;
  }

  // Return the rows inside a lasso's loop.
  // The loop is filled on a canvas, so the cost for a point does not grow with the loop's length.
  within(loop) {
    const { width, height, units: [across, up], centre } = this, { places } = this.points;
    const context = make("canvas", { width, height }).getContext("2d", { willReadFrequently: true });
    context.fill(new Path2D(`M${loop.join("L")}Z`));
    const { data } = context.getImageData(0, 0, width, height);
    return this.points.where((row) => {
      const x = Math.floor(width / 2 + (places[2 * row] - centre[0]) * across);
      const y = Math.floor(height / 2 - (places[2 * row + 1] - centre[1]) * up);
      return x >= 0 && x < width && data[4 * (y * width + x) + 3] > 127 && this.dots.layer(row) !== LAYERS.hidden;
    });
  }

  listen(ownsWheel) {
    let drag;
    const on = (name, handle) => this.canvas.addEventListener(name, (event) => {
      const box = this.canvas.getBoundingClientRect();
      if (this.points && this.width) handle(event, [event.clientX - box.x, event.clientY - box.y]);
    }, { passive: false });
    on("contextrestored", () => this.redraw()); // the browser has emptied the canvas
    on("mousedown", (event) => event.stopPropagation()); // with Shift, the notebook would select cells
    on("pointerdown", (event, spot) => {
      if (event.button) return;
      this.canvas.setPointerCapture(event.pointerId);
      drag = { path: [spot], isLasso: this.isLasso || event.shiftKey, held: this.toMap(spot) };
    });
    on("pointermove", (_, spot) => {
      if (!drag) return this.on.hover(this.nearest(spot));
      drag.path.push(spot);
      drag.hasMoved ||= Math.hypot(spot[0] - drag.path[0][0], spot[1] - drag.path[0][1]) > 4;
      if (!drag.hasMoved) return;
      this.on.hover();
      if (drag.isLasso) this.loop.setAttribute("points", drag.path.join(" "));
      else this.look(this.toMap(spot).map((now, axis) => this.centre[axis] + drag.held[axis] - now), this.zoom);
    });
    on("pointerup", (_, spot) => {
      if (drag && !drag.hasMoved) this.on.click(this.nearest(spot));
      else if (drag?.isLasso) this.on.lasso(this.within(drag.path));
    });
    on("lostpointercapture", () => {
      drag = null;
      this.loop.removeAttribute("points");
    });
    on("pointerleave", () => this.on.hover());
    on("wheel", (event, spot) => {
      if (!ownsWheel && !event.ctrlKey && document.activeElement !== this.canvas) return; // the page scrolls on
      event.preventDefault();
      this.zoomBy(2 ** Math.max(-1, Math.min(1, -event.deltaY / (event.ctrlKey ? 60 : 300))), spot);
    });
  }

  destroy() {
    cancelAnimationFrame(this.request);
    this.watcher.disconnect();
    this.dots.destroy();
    this.points = null;
  }
}
