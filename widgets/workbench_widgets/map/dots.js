// Draws the points with regl. All maps on a page share one WebGL context, since a browser allows only a few.
import { gunzip } from "./data.js";

// A point's layer is sent to the shader in its colour's alpha channel. Higher ones are drawn later.
export const LAYERS = { hidden: 0, dimmed: 1, behind: 2, plain: 3, chosen: 4 };
const GLOW_SHRINK = 4, GLOW_REACHES = [4, 13]; // the glow is the points, blurred by so many pixels on a smaller canvas
const VERTEX = `
  precision highp float;
  attribute vec2 before, after;
  attribute vec4 paint;
  uniform vec2 centre, scale;
  uniform float progress, layer, size;
  varying vec4 dot;
  void main() {
    bool isDrawn = abs(paint.a - layer) < 0.5;
    gl_Position = isDrawn ? vec4((mix(before, after, progress) - centre) * scale, 0, 1) : vec4(2, 2, 2, 1);
    gl_PointSize = size + 1.0;
    dot = vec4(abs(layer - ${LAYERS.dimmed}.0) < 0.5 ? vec3(0.58) : paint.rgb / 255.0, size);
  }`;
const FRAGMENT = `
  precision mediump float;
  uniform float opacity;
  varying vec4 dot;
  void main() {
    float inside = dot.a / 2.0 + 0.5 - length(gl_PointCoord - 0.5) * (dot.a + 1.0);
    gl_FragColor = vec4(dot.rgb, 1) * opacity * clamp(inside, 0.0, 1.0);
  }`;

// Return a promise of the page's painter: the shared canvas, with its regl and its draw command.
// A painter that failed, or lost its context, is not given to the next map.
export function painter(library) {
  if (!globalThis.workbenchPainter) {
    const forget = () => delete globalThis.workbenchPainter;
    globalThis.workbenchPainter = newPainter(library);
    globalThis.workbenchPainter.then(({ regl }) => regl.on("lost", forget), forget);
  }
  return globalThis.workbenchPainter;
}

async function newPainter(library) {
  const address = URL.createObjectURL(new Blob([await gunzip(library).blob()], { type: "text/javascript" }));
  const createRegl = (await import(address)).require_regl();
  const canvas = document.createElement("canvas");
  const regl = createRegl({ canvas, attributes: { antialias: false, depth: false } });
  const given = (...names) => Object.fromEntries(names.map((name) => [name, regl.prop(name)]));
  const draw = regl({
    vert: VERTEX, frag: FRAGMENT, primitive: "points", ...given("count"),
    attributes: given("before", "after", "paint"),
    uniforms: given("centre", "scale", "progress", "layer", "size", "opacity"),
    depth: { enable: false },
    blend: { enable: true, func: { src: "one", dst: "one minus src alpha" } },
  });
  return { canvas, regl, draw };
}

export class Dots {
  constructor(painter) {
    this.painter = painter;
    this.glow = document.createElement("canvas");
    const buffer = () => painter.regl.buffer({ usage: "dynamic", persistent: true });
    this.buffers = { before: buffer(), after: buffer(), paint: buffer() };
  }

  get isLost() {
    return this.painter.canvas.getContext("webgl").isContextLost();
  }

  // Set the coordinates that the points glide from, and to.
  place(before, after) {
    this.buffers.before({ data: before, persistent: true });
    this.buffers.after({ data: after, persistent: true });
  }

  // `column` gives the colours, and `layerOf(row)` each point's layer.
  paint(count, column, layerOf) {
    const palette = (column?.palette ?? ["#0072b2"]).map((color) => parseInt(color.slice(1), 16));
    const data = new Uint8Array(4 * count);
    [this.count, this.column, this.counts] = [count, column, [0, 0, 0, 0, 0]];
    for (let row = 0; row < count; row++) {
      const color = palette[column ? column.codes[row] : 0];
      data[4 * row] = color >> 16;
      data[4 * row + 1] = color >> 8;
      data[4 * row + 2] = color;
      this.counts[(data[4 * row + 3] = layerOf(row))]++;
    }
    this.layer = (row) => data[4 * row + 3];
    this.color = (row) => `rgb(${data.subarray(4 * row, 4 * row + 3)})`;
    this.buffers.paint({ data, persistent: true });
  }

  // `units` are the screen's pixels for a unit of the map, across and up, and `zoom` is 1 when all of the map is in view.
  draw(target, { centre, units, zoom, progress }) {
    const { canvas, regl, draw } = this.painter, { width, height } = target, ratio = devicePixelRatio;
    if (this.isLost) return;
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    regl.poll();
    regl.clear({ color: [0, 0, 0, 0] });
    // The diameter in pixels that there is room for, if so many points are drawn.
    const room = (count) => (0.16 * Math.sqrt(target.clientWidth * target.clientHeight) * zoom ** 0.7) / count ** 0.38;
    const drawn = Math.max(1, this.count - this.counts[LAYERS.hidden]);
    const size = Math.min(10, Math.max(1.3, room(drawn)));
    const opacity = Math.min(0.88, 0.3 + 0.15 * room(drawn));
    const chosen = Math.min(11, Math.max(size, Math.min(size + 4, 0.4 * room(this.counts[LAYERS.chosen] || 1))));
    // The size and the opacity of each layer. Hidden points are not drawn.
    const looks = [null, [size, 0.2 * opacity], [0.85 * size, 0.55 * opacity], [size, opacity], [chosen, 0.95]];
    const scale = [(2 * units[0] * ratio) / width, (2 * units[1] * ratio) / height];
    looks.forEach((look, layer) => {
      if (!look || !this.counts[layer]) return;
      draw({ ...this.buffers, count: this.count, centre, scale, progress, layer, size: look[0] * ratio, opacity: look[1] });
    });
    const context = target.getContext("2d");
    context.clearRect(0, 0, width, height);
    this.drawGlow(context, canvas, Math.min(1, drawn / 1500));
    context.drawImage(canvas, 0, 0);
  }

  // Shade the paper where points crowd. A browser that cannot blur a canvas draws the points alone.
  drawGlow(target, points, strength) {
    const [width, height] = [points.width, points.height].map((length) => Math.ceil(length / devicePixelRatio / GLOW_SHRINK));
    const context = Object.assign(this.glow, { width, height }).getContext("2d");
    if (!("filter" in Object.getPrototypeOf(context))) return;
    context.drawImage(points, 0, 0, width, height);
    context.globalCompositeOperation = "copy";
    target.globalAlpha = 0.6 * strength;
    for (const reach of GLOW_REACHES) {
      context.filter = `blur(${reach / GLOW_SHRINK}px)`;
      context.drawImage(this.glow, 0, 0);
      target.drawImage(this.glow, 0, 0, points.width, points.height);
    }
    target.globalAlpha = 1;
  }

  destroy() {
    Object.values(this.buffers).forEach((buffer) => buffer.destroy());
  }
}
