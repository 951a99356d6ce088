// Finds room for titles beside the points. All lengths are in pixels, and a box is [left, top, right, bottom].
// placing.py does the same for figures.
const CELL = 4, DIRECTIONS = 24, STRIDE = 10;
const COST_OF_COVERING = 10_000; // a title goes 100 farther off rather than cover points with a hundredth of its box
const MOST_COUNTED = 200_000;

export const overlap = (one, other) => one[0] < other[2] && other[0] < one[2] && one[1] < other[3] && other[1] < one[3];

// Return the line from the edge of a box to a spot.
export const leaderOf = ([left, top, right, bottom], [x, y]) =>
  [[Math.min(right, Math.max(left, x)), Math.min(bottom, Math.max(top, y))], [x, y]];

function linesCross([a, b], [c, d]) {
  const turn = (p, q, r) => (q[0] - p[0]) * (r[1] - p[1]) - (q[1] - p[1]) * (r[0] - p[0]);
  return turn(a, b, c) * turn(a, b, d) < 0 && turn(c, d, a) * turn(c, d, b) < 0;
}

const lineMeets = (line, [left, top, right, bottom]) =>
  linesCross(line, [[left, top], [right, bottom]]) || linesCross(line, [[left, bottom], [right, top]]);

export class Room {
  // `spotOf(row)` is where a point is drawn, or nothing if it is hidden. `taken` has boxes that are not to be covered.
  constructor(width, height, count, spotOf, taken) {
    Object.assign(this, { width, height, taken: [...taken], leaders: [], across: Math.ceil(width / CELL) + 1 });
    // `sums` has, for each corner of the grid, the number of cells with points above it and to its left.
    const { across } = this, sums = (this.sums = new Int32Array(across * (Math.ceil(height / CELL) + 1)));
    for (let row = 0; row < count; row += Math.ceil(count / MOST_COUNTED)) {
      const [x, y] = spotOf(row) ?? [-1, -1];
      if (x >= 0 && y >= 0 && x < width && y < height) sums[(Math.floor(y / CELL) + 1) * across + Math.floor(x / CELL) + 1] = 1;
    }
    for (let index = across; index < sums.length; index++) {
      if (index % across) sums[index] += sums[index - 1] + sums[index - across] - sums[index - across - 1];
    }
  }

  // Return the share of a box that has points under it.
  covered(box) {
    const [left, top, right, bottom] = box.map((edge, side) => (side < 2 ? Math.floor : Math.ceil)(edge / CELL));
    const sum = (x, y) => this.sums[y * this.across + x];
    return (sum(right, bottom) - sum(left, bottom) - sum(right, top) + sum(left, top)) / ((right - left) * (bottom - top));
  }

  // Take the best free box of a size within reach of a spot, and return it with the share that it covers, if there is one.
  // A title that lay at the offset `before` from its spot stays there, unless another place is clearly better.
  take(spot, [width, height], reach, mostCovered, before) {
    const options = [];
    const consider = (left, top, bonus) => {
      const box = [left, top, left + width, top + height];
      if (left < 2 || top < 2 || box[2] > this.width - 2 || box[3] > this.height - 2) return;
      const leader = leaderOf(box, spot), covered = this.covered(box);
      const cost = Math.hypot(leader[0][0] - spot[0], leader[0][1] - spot[1]) + COST_OF_COVERING * covered - bonus;
      if (covered <= mostCovered) options.push({ box, leader, covered, cost });
    };
    if (before) consider(spot[0] + before[0], spot[1] + before[1], 25);
    for (let turn = 0; turn < DIRECTIONS; turn++) {
      const [x, y] = [Math.cos, Math.sin].map((part) => part((2 * Math.PI * turn) / DIRECTIONS));
      for (let far = STRIDE; far <= reach; far += STRIDE) {
        consider(spot[0] + x * (far + width / 2) - width / 2, spot[1] + y * (far + height / 2) - height / 2, 0);
      }
    }
    const isFree = ({ box, leader }) =>
      !this.taken.some((other) => overlap(box, other) || lineMeets(leader, other)) &&
      !this.leaders.some((other) => lineMeets(other, box) || linesCross(leader, other));
    const best = options.sort((one, other) => one.cost - other.cost).find(isFree);
    if (best) {
      this.taken.push(best.box);
      this.leaders.push(best.leader);
    }
    return best;
  }
}
