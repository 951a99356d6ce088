// Search in the names and all text columns, whatever the case or accents. maps/worker/search.py does so beyond a sample.
const MOST_RANKED = 20_000, NOT_AT_START = 1_000, NOT_IN_NAME = 1_000_000;
const ACCENTS = /[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]/g; // of Latin, Greek and Cyrillic; of Hebrew; of Arabic
const PLAIN_LETTERS = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i", ς: "σ", "’": "'" }; // Unicode does not split these
const OTHER_LETTERS = new RegExp(`[${Object.keys(PLAIN_LETTERS).join("")}]`, "g");

// Return the text in lower case, and without accents.
export function folded(text) {
  if (!/[^\0-\x7f]/.test(text)) return text.toLowerCase();
  return text.normalize("NFKD").toLowerCase().replace(ACCENTS, "").replace(OTHER_LETTERS, (letter) => PLAIN_LETTERS[letter]);
}

// Return the columns that are searched besides the names. The titles of our clusters only repeat what others have.
export function searchedColumns(points) {
  const ours = points.columns.has("cluster (computed)") ? "cluster (computed)" : points.titles.length && "cluster";
  return points.menu.filter((name) => name !== ours).map((name) => points.columns.get(name)).filter(({ kind }) => kind === "text");
}

// Return a test of whether a row has the folded text `part` in a column.
function containing(column, part) {
  if (column.text) {
    const texts = (column.folded ??= column.text.map((text) => text && folded(text)));
    return (row) => texts[row]?.includes(part);
  }
  const isHit = column.labels.map((label, code) => code < column.absent && folded(label).includes(part));
  return (row) => isHit[column.codes[row]];
}

// Return `all` rows that have the text, best match first, and those whose name or display name is `exact`ly that.
export function search(points, text) {
  const part = folded(text), titles = (points.shared.folded ??= points.names.map((_, row) => folded(points.title(row))));
  const tests = searchedColumns(points).map((column) => containing(column, part));
  const all = points.where((row) => titles[row].includes(part) || tests.some((test) => test(row)));
  const distance = (row) => {
    const start = titles[row].indexOf(part);
    return start < 0 ? NOT_IN_NAME + row : titles[row].length + (start ? NOT_AT_START : 0);
  };
  if (all.length <= MOST_RANKED) all.sort((one, other) => distance(one) - distance(other));
  const named = all.filter((row) => points.names[row] === text);
  return { all, exact: named.length ? named : all.filter((row) => points.displayNames?.[row] === text) };
}
