// Unpacks what scene.py packed, and answers questions about the points of a frame.
const ARRAYS = { uint8: Uint8Array, float32: Float32Array, float64: Float64Array };
const SAMPLED_ROWS = 1_000, LEAST_TEXT_LENGTH = 12;

export const gunzip = (bytes) => new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));

export function fromBase64(text) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = letters.charCodeAt(index);
  return bytes;
}

// Decode one part of a scene: gzipped JSON, in which arrays of numbers are in base64.
export async function unpack(bytes) {
  const part = await gunzip(bytes).json();
  for (const holder of [part, ...part.columns]) {
    for (const [key, value] of Object.entries(holder)) {
      if (value?.base64 !== undefined) holder[key] = new ARRAYS[value.dtype](fromBase64(value.base64).buffer);
    }
  }
  return part;
}

// Write a number with the fewest digits that give the same number again, as Python writes it.
function written(numbers, row) {
  const value = numbers[row];
  for (let digits = 1; numbers instanceof Float32Array && digits <= 9; digits++) {
    const shorter = Number(value.toPrecision(digits));
    if (Math.fround(shorter) === value) return String(shorter);
  }
  return String(value);
}

export class Points {
  // `outline` describes the frame. `table` is the part that frames of these points share, and `frame` is its own part.
  constructor(outline, table, frame) {
    Object.assign(this, { added: 0, labeled: [] }, outline, { shared: table, titles: frame.titles, menu: frame.menu });
    this.columns = new Map([...table.columns, ...frame.columns].map((column) => [column.name, column]));
    this.names = this.columns.get("name").text;
    this.displayNames = this.columns.get("display_name")?.text;
    this.count = this.names.length;
    this.titlesByColumn = new Map(frame.titles_by_column);
    const [low, high] = frame.box; // of all points but a few far ones
    const half = Math.max(high[0] - low[0], high[1] - low[1]) / 2 || 1;
    const scaled = (value, axis) => (value - (low[axis] + high[axis]) / 2) / half;
    // The box lies within [-1, 1]. Coordinates are stored as x, y, x, y, …, so `index & 1` is the axis.
    this.place = ({ x, y }) => [scaled(x, 0), scaled(y, 1)];
    this.places = frame.places.map((value, index) => scaled(value, index & 1));
    this.extent = high.map((value, axis) => Math.max(scaled(value, axis), 0.2));
  }

  at(row) {
    return [this.places[2 * row], this.places[2 * row + 1]];
  }

  title(row) {
    const name = this.names[row], shown = this.displayNames?.[row];
    return shown && shown !== name ? `${shown} (${name})` : name;
  }

  // Return a point's value in a column as text, or null if it is missing.
  value(name, row) {
    const { kind, text, numbers, codes, labels, absent } = this.columns.get(name);
    if (text && (!numbers || kind === "date")) return text[row];
    if (!numbers) return codes[row] < absent ? labels[codes[row]] : null;
    if (Number.isNaN(numbers[row])) return null;
    return kind === "date" ? new Date(numbers[row]).toISOString().replace(/(T00:00:00)?(\.000)?Z/, "").replace("T", " ") : written(numbers, row);
  }

  // Return a column of numbers or dates as an array, with NaN where a value is missing.
  numbers(name) {
    return this.columns.get(name).numbers ?? Float64Array.from(this.names, (_, row) => this.value(name, row) ?? NaN);
  }

  // Return a column's distinct `values` as text or null, each row's index among them as `codes`, and their `totals`.
  classes(name) {
    const column = this.columns.get(name);
    if (!column.distinct) {
      const codeOf = new Map(), [values, totals, codes] = [[], [], new Uint32Array(this.count)];
      for (let row = 0; row < this.count; row++) {
        const key = column.numbers ? column.numbers[row] : this.value(name, row);
        if (!codeOf.has(key)) codeOf.set(key, values.push(this.value(name, row)) - 1);
        totals[(codes[row] = codeOf.get(key))] = (totals[codes[row]] ?? 0) + 1;
      }
      column.distinct = { values, totals, codes };
    }
    return column.distinct;
  }

  // Return some of a column's values, from all parts of the table, without missing ones.
  sample(name) {
    const step = Math.ceil(this.count / SAMPLED_ROWS), rows = () => Array.from({ length: Math.ceil(this.count / step) }, (_, index) => index * step);
    return (this.columns.get(name).sample ??= rows().map((row) => this.value(name, row)).filter((value) => value !== null));
  }

  // The name of the column that reads most like the points' text, if any does: its values are long and seldom repeat.
  get textColumn() {
    const lengthOf = (name) => [...new Set(this.sample(name))].join("").length / (this.sample(name).length || 1);
    const isLong = ({ name, kind }) => kind === "text" && this.menu.includes(name) && lengthOf(name) >= LEAST_TEXT_LENGTH;
    this.shared.texts ??= this.shared.columns.filter(isLong).map(({ name }) => name).sort((one, other) => lengthOf(other) - lengthOf(one));
    return this.shared.texts[0];
  }

  // Return what a point's hover card shows.
  record(row) {
    const names = [...this.columns.keys()].filter((name) => this.menu.includes(name)); // in the table's own order
    const values = Object.fromEntries(names.map((name) => [name, this.value(name, row)]));
    return { title: this.title(row), values, order: names }; // an object would list a name such as "2020" first
  }

  // Return the rows that pass a test.
  where(test) {
    const rows = new Uint32Array(this.count);
    let size = 0;
    for (let row = 0; row < this.count; row++) if (test(row)) rows[size++] = row;
    return rows.slice(0, size);
  }

  // Return a function from any of these keys to its row, or to null. A key is a name, or [type, name].
  finder(keys) {
    const names = new Set(keys.map((key) => (Array.isArray(key) ? key[1] : key))), rowOf = new Map();
    for (const row of this.where((row) => names.has(this.names[row]))) {
      rowOf.set(JSON.stringify(this.names[row]), row);
      if (this.columns.has("type")) rowOf.set(JSON.stringify([this.value("type", row), this.names[row]]), row);
    }
    return (key) => rowOf.get(JSON.stringify(key)) ?? null;
  }

  // Return the rows that hold the same entities as `rows` of `other`.
  matching(other, rows) {
    const isTyped = this.columns.has("type") && other.columns.has("type");
    const key = (points, row) => (isTyped ? `${points.value("type", row)}\n${points.names[row]}` : points.names[row]);
    if (rows.length === 1) {
      const name = other.names[rows[0]];
      return this.where((row) => this.names[row] === name && key(this, row) === key(other, rows[0]));
    }
    const wanted = new Set(Array.from(rows, (row) => key(other, row)));
    return wanted.size ? this.where((row) => wanted.has(key(this, row))) : new Uint32Array();
  }
}
