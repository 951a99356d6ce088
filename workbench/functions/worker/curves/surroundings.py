"""Read a line in the light of the lines before it.

Hits@10                            a heading names the metric of the values under it
Early stopping, best iteration:    the next line repeats an earlier one, and is no new point
* Acc@1 16.5                       with no epoch or step, after lines that have one, it sums something up
max_iters = 5000                   the total of the lines that say "iter 10"
"""

import re
from dataclasses import dataclass, field

from workbench.functions.worker.curves.lines import ABOUT_THE_PAST, COLORS, Reading
from workbench.jobs.metric_names import as_column, is_metric, is_scheduled, split_of

MOST_NAMES = 1000
MOST_REMEMBERED_LINES = 20_000

# "Hits@10", "=== ROC-AUC ===" or "Results for F1 score:"
METRIC_HEADING = re.compile(
    r"(?i)[\s#*=\[-]*(?:metric:? |results? for )?([^\W\d][\w@-]*(?<!-)(?: [^\W\d]\w*)?)[\s:#*=\]-]*"
)
VAGUE_NAMES = ("value", "mean", "score", "result")
BEST_HEADING = re.compile(r"(?i)\bbest\b.*:\s*$")
# "max_iters = 5000" or "'max_steps': -1", unless it is in a comment.
TOTAL_SETTING = re.compile(r"(?i)[^#]*?\b(?:max|total)_(iter|step)s['\"]?\s*[:=]\s*(-?\d[\d_]{0,15})(?![\w.]|\s*[*/])")
NAMED_STEP = re.compile(r"(?i)\b(iter|step)[a-z]*\W{1,8}(\d{1,15})")

Place = tuple[float, float]  # an epoch and a step, with -1 for one that is not given


@dataclass
class Series:
    """The lines so far that have a counter and the same names."""

    first: Place
    last: Place
    hashes: set[int] = field(default_factory=set)  # of each line's place and values


class Surroundings:
    """What the earlier lines of one stream have said."""

    def __init__(self) -> None:
        self._line_before = ""
        self._metric_heading = ""
        self._last_under_heading: dict[str, tuple[Place, float]] = {}
        self._series: dict[tuple[str, ...], Series] = {}
        self._counted_names: set[str] = set()  # these were printed with an epoch or a step
        self._names_of_last_batch: tuple[str, ...] = ()  # of the last line with a counter, if that was a step
        self._totals: dict[str, int] = {}  # of "iter" and of "step"

    def take_heading(self, line: str) -> bool:
        """Return whether the line is only the name of a metric, and if so keep it for the lines that follow."""
        heading = METRIC_HEADING.fullmatch(COLORS.sub("", line))
        if not heading or not all(map(is_metric, heading[1].split())) or split_of(heading[1]):
            return False
        self._metric_heading = as_column(heading[1])
        return True

    def interpret(self, line: str, reading: Reading | None) -> Reading | None:
        """Complete the reading of the next line. Return None if it has none, or only repeats an earlier line."""
        line_before, self._line_before = self._line_before, line
        if "_" in line and (setting := TOTAL_SETTING.match(line)):
            self._totals[setting[1].lower()] = int(setting[2].replace("_", ""))
        if reading is None:
            return None
        if self._totals:
            self._add_total(line, reading)
        if self._metric_heading:
            reading.metrics = self._named_by_heading(reading)
        if not reading.metrics:
            return reading
        if not reading.has_counter:
            reading.metrics = self._named_as_summary(reading.metrics)
            return None if BEST_HEADING.search(line_before) else reading
        if self._is_repeat(reading, line_before):
            return None
        self._names_of_last_batch = () if reading.step is None else tuple(reading.metrics)
        if len(self._counted_names) < MOST_NAMES:
            self._counted_names.update(reading.metrics)
        return reading

    def _add_total(self, line: str, reading: Reading) -> None:
        if reading.step is None or reading.steps or reading.epoch is not None:
            return
        named = NAMED_STEP.search(line)
        if named and int(named[2]) == reading.step:
            total = self._totals.get(named[1].lower(), 0)
            if total > 0 and reading.step <= total:
                reading.steps = total

    def _named_by_heading(self, reading: Reading) -> dict[str, float]:
        """Return the metrics with `valid` as `valid_hits@10`, and without those that each heading's line repeats."""
        metrics = {}
        for name, value in reading.metrics.items():
            if name in VAGUE_NAMES:
                metrics[f"{self._metric_heading}_{name}"] = value
            elif split_of(name) and not is_metric(name):
                metrics[f"{name}_{self._metric_heading}"] = value
            else:
                metrics[name] = value
        if not reading.has_counter or metrics.keys() == reading.metrics.keys():
            return metrics
        before = self._last_under_heading
        self._last_under_heading = {name: (_place(reading), value) for name, value in metrics.items()}
        return {name: value for name, value in metrics.items() if before.get(name) != (_place(reading), value)}

    def _named_as_summary(self, metrics: dict[str, float]) -> dict[str, float]:
        """Return the metrics of a line with no counter, under names that keep them out of the curves of batches."""
        unplaced = [name for name in metrics if not split_of(name) and not is_scheduled(name)]
        prefix = ""
        for batch_name in self._names_of_last_batch:
            split, _, name = batch_name.partition("_")
            if name in unplaced and split_of(split):
                prefix = f"{split}_summary_"
        if not prefix and any(name in self._counted_names for name in unplaced):
            prefix = "summary_"
        return {prefix + name if name in unplaced else name: value for name, value in metrics.items()}

    def _is_repeat(self, reading: Reading, line_before: str) -> bool:
        """Return whether the line goes back to an earlier one, to the digit, without starting all over again."""
        place = _place(reading)
        names = tuple(reading.metrics)
        if names not in self._series and len(self._series) >= MOST_NAMES:
            return False
        series = self._series.get(names) or self._series.setdefault(names, Series(place, place))
        line_hash = hash((place, *reading.metrics.values()))
        goes_back = line_hash in series.hashes and place <= series.last
        if goes_back and (series.first < place < series.last or ABOUT_THE_PAST.search(line_before)):
            return True
        series.last = place
        if len(series.hashes) < MOST_REMEMBERED_LINES:
            series.hashes.add(line_hash)
        return False


def _place(reading: Reading) -> Place:
    return (-1 if reading.epoch is None else reading.epoch, -1 if reading.step is None else reading.step)
