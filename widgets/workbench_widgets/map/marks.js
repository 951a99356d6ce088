// Marks on many points at once: a diamond on each added point, and a ring on each one in the list under review.
import { make } from "./dom.js";

const MOST_MARKS = 20_000, MANY_MARKS = 200;

export class Marks {
  constructor(stage) {
    Object.assign(this, { stage, listed: [], rings: make("path.listed"), diamonds: make("path.added"), dimmed: make("path.added.dimmed") });
    stage.canvas.after(make("svg.sheet", {}, this.rings, this.dimmed, this.diamonds));
  }

  // `isDimmed(row)` says whether a selection has left a point out.
  draw(isDimmed) {
    const { stage } = this, { points } = stage, first = points.count - points.added;
    const outline = (path, rows, shape) => {
      const places = rows.map((row) => points.at(row)).filter((place) => stage.sees(place)).slice(0, MOST_MARKS);
      path.setAttribute("d", places.map((place) => `M${stage.toScreen(place).map((pixels) => pixels.toFixed(1))}${shape}`).join(""));
    };
    const added = Array.from({ length: points.added }, (_, index) => first + index), size = added.length > MANY_MARKS ? 3 : 6;
    const diamond = `m0 ${-size}l${size} ${size}l${-size} ${size}l${-size} ${-size}z`;
    outline(this.diamonds, added.filter((row) => !isDimmed(row)), diamond);
    outline(this.dimmed, added.filter(isDimmed), diamond);
    outline(this.rings, this.listed.filter((row) => row < first), "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0");
  }
}
