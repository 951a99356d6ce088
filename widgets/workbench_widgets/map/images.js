// The points' images: as elements for cards and lists, and as a layer of thumbnails on the map once it is zoomed in.
// maps/images.py packs them as WebP files, end to end. Each is decoded only when it is to be seen.
import { fromBase64, gunzip } from "./data.js";
import { iconButton, make } from "./dom.js";
import { LAYERS } from "./dots.js";

const PICTURES_FROM_ZOOM = 1.9, FEW_PICTURES = 150, MOST_DECODED = 2500;
const PICTURE_FRAME = 2, PICTURE_GAP = 9; // pixels. The gaps leave the other points in sight
const PICTURE_STRIDE = 1_000_003; // a prime, to go through the rows in an order that favours no class

export class Pictures {
  constructor(stage) {
    Object.assign(this, { stage, isOn: true, placed: [], side: 0, note: "" });
    this.canvas = make("canvas.pictures");
    this.button = iconButton("Images, when zoomed in", "M2 3h12v10H2zM2 11l4-4 3 3 2-2 3 3M11 5.5v.1", () => {
      this.button.setAttribute("aria-pressed", (this.isOn = !this.isOn));
      stage.redraw();
    });
    this.button.setAttribute("aria-pressed", true);
    this.button.hidden = true;
    stage.canvas.after(this.canvas);
    stage.tools.append(this.button);
    stage.pictureAt = (spot) => this.at(spot);
  }

  // Take the images that a frame names by `key`, or none. `part(key)` gives their bytes.
  async load(key, part) {
    if ((key ?? null) === (this.key ?? null)) return;
    const { ends = "", content = "", note = "" } = key ? await gunzip(part(key)).json() : {};
    this.bitmaps?.forEach((bitmap) => bitmap?.close());
    Object.assign(this, { key, note, ends: new Uint32Array(fromBase64(ends).buffer), content: fromBase64(content) });
    Object.assign(this, { bitmaps: new Map(), placed: [], pixels: 0 });
    this.button.hidden = !this.content.length;
  }

  has(row) {
    return this.ends?.[row] > (this.ends?.[row - 1] ?? 0);
  }

  file(row) {
    return this.content.subarray(this.ends[row - 1] ?? 0, this.ends[row]);
  }

  // Return a point's image as an element that is `size` pixels square, or null if the point has none.
  thumbnail(row, size = 56) {
    if (!Number.isInteger(row) || !this.has(row)) return null;
    const letters = Array.from(this.file(row), (byte) => String.fromCharCode(byte)).join("");
    const onload = () => image.classList.toggle("pixels", 2 * Math.max(image.naturalWidth, image.naturalHeight) <= size);
    const image = make("img.thumbnail", { onload, src: `data:image/webp;base64,${btoa(letters)}`, alt: "", width: size, height: size });
    return image;
  }

  // Return the row of the thumbnail under a spot on the screen, if there is one.
  at([x, y]) {
    return this.placed.find((one) => Math.max(Math.abs(one.x - x), Math.abs(one.y - y)) <= this.side / 2)?.row;
  }

  // Call this each time that the points have been drawn.
  draw() {
    const { stage, canvas } = this, isNear = stage.zoom >= PICTURES_FROM_ZOOM || stage.points.count <= FEW_PICTURES;
    this.side = this.sideFor(stage.zoom);
    this.placed = this.isOn && this.content?.length && isNear && stage.progress >= 1 ? this.choose() : [];
    canvas.hidden = !this.placed.length;
    if (canvas.hidden) return;
    Object.assign(canvas, { width: stage.canvas.width, height: stage.canvas.height }); // which also clears it
    const context = canvas.getContext("2d");
    for (const one of this.placed) {
      const bitmap = this.bitmap(one.row);
      if (bitmap) this.drawOne(context, bitmap, one);
    }
  }

  // Thumbnails grow with the zoom. Tiny ones grow by whole multiples, so that their pixels stay sharp.
  sideFor(zoom) {
    const wanted = zoom < 7.9 ? 44 : 64, own = this.pixels / devicePixelRatio;
    return own && own <= 1.15 * wanted && this.pixels <= 48 ? own * Math.round(wanted / own - 0.2) : wanted;
  }

  // Choose points whose thumbnails do not overlap: selected ones first, then those that have one, so that none flickers.
  choose() {
    const { stage } = this, { count, places } = stage.points, room = this.side + 2 * PICTURE_FRAME + PICTURE_GAP;
    const [[left, top], [right, bottom]] = [stage.toMap([0, 0]), stage.toMap([stage.width, stage.height])];
    const [chosen, others] = [[], []];
    const offer = (row) => {
      const x = places[2 * row], y = places[2 * row + 1];
      if (x < left || x > right || y < bottom || y > top || !this.has(row)) return;
      const layer = stage.dots.layer(row);
      if (layer === LAYERS.chosen) chosen.push(row);
      else if (layer === LAYERS.plain || layer === LAYERS.behind) others.push(row);
    };
    for (const { row } of this.placed) if (row < count) offer(row);
    for (let index = 0; index < count; index++) offer((index * PICTURE_STRIDE) % count);

    const cells = new Map(), around = [-1, 0, 1].flatMap((column) => [-1, 0, 1].map((line) => 4096 * column + line));
    for (const row of chosen.concat(others)) {
      const [x, y] = stage.toScreen(stage.points.at(row)), cell = 4096 * Math.floor(x / room) + Math.floor(y / room);
      const overlaps = (other) => other && Math.abs(other.x - x) < room && Math.abs(other.y - y) < room;
      if (!cells.has(cell) && !around.some((step) => overlaps(cells.get(cell + step)))) cells.set(cell, { row, x, y });
    }
    return [...cells.values()];
  }

  // Return a decoded image, or start to decode it and draw again when that is done.
  bitmap(row) {
    const { bitmaps } = this;
    if (!bitmaps.has(row)) {
      if (bitmaps.size >= MOST_DECODED) bitmaps.delete(bitmaps.keys().next().value);
      bitmaps.set(row, null);
      createImageBitmap(new Blob([this.file(row)], { type: "image/webp" })).then((bitmap) => {
        bitmaps.set(row, bitmap);
        if (bitmaps === this.bitmaps) this.pixels = Math.max(this.pixels, bitmap.width, bitmap.height);
        this.stage.redraw();
      }, () => {});
    }
    return bitmaps.get(row);
  }

  // Draw a thumbnail on whole pixels of the screen, in a frame of its point's colour.
  drawOne(context, bitmap, { row, x, y }) {
    const ratio = devicePixelRatio, scale = (this.side * ratio) / Math.max(bitmap.width, bitmap.height);
    const [width, height, frame] = [bitmap.width * scale, bitmap.height * scale, PICTURE_FRAME * ratio].map((length) => Math.max(1, Math.round(length)));
    const [left, top] = [Math.round(x * ratio - width / 2), Math.round(y * ratio - height / 2)];
    Object.assign(context, { fillStyle: this.stage.dots.color(row), imageSmoothingEnabled: scale < 1.99, imageSmoothingQuality: "high" });
    context.beginPath();
    context.roundRect(left - frame, top - frame, width + 2 * frame, height + 2 * frame, 1.5 * frame);
    context.fill();
    context.drawImage(bitmap, left, top, width, height);
  }
}
