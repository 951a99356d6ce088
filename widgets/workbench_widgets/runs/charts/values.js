// Work out what a chart shows under the user's choices: its smoothed lines, its ranges, and what lies beyond them.
const OUTLIER_SHARE = 0.05; // of a line's points, at each end
const OUTLIER_STRETCH = 5; // they are left off if they would make the scale this many times as long
const TIME_UNITS = [
  { size: 3600, suffix: " h" },
  { size: 60, suffix: " min" },
  { size: 1, suffix: " s" },
];

export function formatValue(value, digits = 5) {
  if (value === null) return "NaN";
  const size = Math.abs(value);
  if (size >= 1e9 || (size > 0 && size < 1e-4)) return value.toExponential(digits - 2).replace(/\.?0+e/, "e");
  return value.toLocaleString("en", size >= 10 ** (digits - 1) ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
}

export function formatTime(seconds) {
  if (seconds < 60) return `${formatValue(seconds, 3)} s`;
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  return hours ? `${hours} h ${minutes} min` : `${minutes} min ${Math.floor(seconds % 60)} s`;
}

// TensorBoard's moving average, which does not lean towards zero at the start. It fades by distance and not by
// points, since the older part of a long curve has been thinned.
function smoothed(x, y, weight) {
  const spacing = (x.at(-1) - x[0]) / (x.length - 1);
  let [sum, total] = [0, 0];
  return y.map((value, index) => {
    if (value === null) return null;
    const kept = weight ** (index && spacing > 0 ? Math.max(0, x[index] - x[index - 1]) / spacing : 1);
    [sum, total] = [kept * sum + (1 - kept) * value, kept * total + (1 - kept)];
    return total ? sum / total : value;
  });
}

function extent(values) {
  return values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
}

function padded([low, high], share, ifEqual) {
  if (low > high) return [0, 1];
  const margin = high - low > 1e-12 * Math.abs(high) ? share * (high - low) : ifEqual;
  return [low - margin, high + margin];
}

// Narrow a range to the bulk of each line and its latest value, at an end where a few values would flatten the rest.
function withoutOutliers(heightsOfLines, [lowest, highest]) {
  const bulk = heightsOfLines.flatMap((heights) => {
    const sorted = Float64Array.from(heights).sort();
    const count = heights.length < 10 ? 0 : Math.ceil(OUTLIER_SHARE * heights.length);
    return heights.length ? [sorted[count], sorted.at(-1 - count), heights.at(-1)] : [];
  });
  const [low, high] = extent(bulk);
  const span = high - low;
  if (!(span > 0)) return [lowest, highest];
  return [
    high - lowest > OUTLIER_STRETCH * span ? low - span / 4 : lowest,
    highest - low > OUTLIER_STRETCH * span ? high + span / 4 : highest,
  ];
}

// Return a line's points within a range of the axis, as {at, value}.
function pointsWithin({ along, y }, [left, right]) {
  return along.map((at, index) => ({ at, value: y[index] })).filter(({ at }) => at >= left && at <= right);
}

// Heights are the values, or on a log scale their logarithms. `along` is a line's x or its seconds.
export function viewOf(chart, choices) {
  const lacksTimes = choices.byTime && chart.x_name !== "seconds" && !chart.lines.every((line) => line.seconds);
  const usesSeconds = choices.byTime && chart.x_name !== "seconds" && !lacksTimes;
  const byTime = usesSeconds || chart.x_name === "seconds";
  const isLog = choices.isLog ?? chart.is_log;
  const heightOf = (value) => (isLog ? Math.log10(Math.max(0, value)) : value);
  const lines = chart.lines
    .filter(({ name, x }) => x.length && !choices.hidden.includes(name))
    .map((line) => ({
      ...line,
      along: usesSeconds ? line.seconds : line.x,
      smooth: choices.smoothing ? smoothed(line.x, line.y, choices.smoothing) : null,
    }));
  const marks = chart.marks.map(({ text, x, seconds }) => ({ text, at: usesSeconds ? seconds : x }));

  const places = [...lines.flatMap(({ along }) => extent(along)), ...marks.map(({ at }) => at)];
  const xRange = choices.zoom.x ?? padded(extent(places), 0.02, 1);
  const xUnit = (byTime && TIME_UNITS.find(({ size }) => size === 1 || xRange[1] - xRange[0] > 3 * size)) || { size: 1 };

  const pointsOfLines = lines.map((line) => pointsWithin(line, xRange));
  const heightsOf = (points) => points.flatMap(({ value }) => (value === null ? [] : heightOf(value))).filter(Number.isFinite);
  let heightsOfLines = pointsOfLines.map(heightsOf);
  if (!heightsOfLines.some(({ length }) => length)) heightsOfLines = lines.map((line) => heightsOf(pointsWithin(line, [-Infinity, Infinity])));
  let ends = extent(heightsOfLines.flat());
  if (choices.ignoresOutliers) ends = withoutOutliers(heightsOfLines, ends);
  const levels = [chart.from_zero ? 0 : NaN, chart.baseline && !choices.zoom.x ? chart.baseline.value : NaN];
  ends = extent([...ends, ...levels.map(heightOf)].filter(Number.isFinite));
  if (chart.from_zero && !isLog && ends[0] === 0 && ends[1] === 0) ends = [0, 1];
  const fitted = padded(ends, 0.07, isLog ? 0.3 : Math.abs(ends[1]) / 10 || 1);
  const yRange = choices.zoom.y?.map(heightOf) ?? fitted;

  const points = pointsOfLines.flat();
  const numbers = choices.zoom.y ? [] : points.filter(({ value }) => value !== null).sort((a, b) => a.value - b.value);
  return {
    ...{ chart, lines, marks, byTime, lacksTimes, isLog, heightOf, xRange, xUnit, yRange },
    gaps: chart.flags_gaps ? points.filter(({ value }) => value === null).map(({ at }) => at) : [],
    above: numbers.length && heightOf(numbers.at(-1).value) > yRange[1] ? numbers.at(-1) : null,
    below: numbers.length && heightOf(numbers[0].value) < yRange[0] ? numbers[0] : null,
  };
}
