"""Read the metrics, the epoch and the step in one printed line. No state, and no I/O."""

import re
from dataclasses import dataclass, field

from workbench.functions.metric_names import as_column, is_metric, is_scheduled
from workbench.functions.worker.curves.log_patterns import HAS_SPLIT, NUMBER, SPLIT_WORD, straightened


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE | re.VERBOSE)


COUNT = r"(\d{1,3}(?:,\d{3})+(?!\d)|\d+)"
TOTAL = rf"(?:\s*(?:/|of|out\ of)\s*{COUNT})?(?!\w|\.\d|[-:]\d\d[-:]\d)\s*[\])]?"
LEAD = r"(?:\b(?:at|after|in|for|on)\s+)?(?<![\w/@])"  # as in "loss after epoch 3: 0.2"

COLORS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x08")
WRAPPED = _pattern(
    rf"(?:\b(?:tf\.)?(?:tensor|array|(?:np\.)?(?:float|int)\d+)\(\[*|(?<=[:=])\s*\[)({NUMBER})(?:\]*(?:,[^()]*(?:\(\)[^()]*)?)?\)|\])"
)
NOISE = _pattern(r"""
    \b\w+://\S+ | (?<!\S)(?:~|\.{1,2}|[a-z]:)?[/\\][^\s/\\\d]\S*                        # addresses and paths
  | (?<![^\s=:(\[])[^\s=:(\[]+\.(?:py|pth?|ckpt|h5|keras|csv|txt|json|png|jpg|np[yz]|pkl|bin|log)\b(?::\d+\]?)?
  | \b\d{2,4}[-/]\d\d?[-/]\d{2,4}T? | (?<![\d.])\d+:\d\d(?::\d\d(?:[.,]\d+)?|(?![\d.]))    # dates and times
  | (?<![\d.])\d+\.\d+\.\d+\S* | \b(?:cuda|gpu|rank):?\ ?\d+\b                            # versions and devices
  | (?<![\w.])\d[\d.]*\ ?(?:[mµun]?s|secs?|seconds?|mins?|minutes?|h|hours?|[kmgt]i?b|(?:it|\w{3,9})/s(?:ec)?)
    (?:/\w+)?(?![\w/])(?!\s*[:=])
  | \b\d\d/\d\d(?=\ \d\d:\d\d)
""")
LOG_PREFIX = re.compile(r"^.{0,100}?\b(?:INFO|DEBUG)\b(?::[\w.]+:|\s*\])?")
NOT_A_REPORT = re.compile(r'Warning: |\b(?:WARNING|ERROR)\b|^\s*File "|^\w+Error: |\d%\|.*\|')
ABOUT_THE_PAST = _pattern(
    r"\b(?:best|sav(?:ed|ing)|stopp\w+|resum\w+|restor\w+|load\w*|improve\w*|checkpoint|reduc\w+|[di][en]creased)\b"
)
ENDED = _pattern(r"\b(?:done|finish\w*|complete\w*|end\w*|took)\b")
EPOCH = _pattern(rf"{LEAD}(?:(?:train\w*\s+)?epoch|ep)\s*[:=\#]?\s*[\[(]?\s*\#?(\d+(?:\.\d+)?){TOTAL}")
STEP = _pattern(
    rf"""{LEAD}(?:(?:global[_\ ])?step|iter(?:ation)?|itr?|(?:mini-?)?batch(?:_idx)?|update|episode|round|generation)
    \s*[:=\#]?\s*[\[(]?\s*\#?{COUNT}{TOTAL}"""
)
KERAS = _pattern(r"^\s*(\d+)/(\d+|unknown)\s+(?:\[[=>.]+\]|━+|-\s+\d+m?s|\d+m?s)")
EPOCH_AND_STEP = re.compile(r"^[\s|-]*\[\s*(\d+)(?:/(\d+))?(?:\]\s*\[|,)\s*(\d+)(?:/\s*(\d+))?\]")
BARE_STEP = re.compile(
    r"\[\s*(\d+)\s*/\s*(\d+)(?:\s*\(\d+%\))?\]|^[\s|-]*\[?(\d+)(?:/\s*(\d+))?(?:\]|:?\s)|\|\s*(\d+)/\s*(\d+)\s"
)
WORD = r"[^\W\d][\w@/^-]*(?:(?<=@\d)\.\d+|(?<=@)\.\d+)?(?:\ ?\([^\W\d][\w()]{0,12}\)|\ ?\(%\))?"
PAIR = _pattern(rf"""
    (?<![\w@/^.-])(?P<name>{WORD}(?:\ {WORD}){{0,7}}?)(?P<sign>\s*[:=]\s*|\s+(?:is|was|of|-)\s+|\s+)
    (?P<value>{NUMBER})(?:/(?P<of>\d+))?(?![\w/]|[.-]\d)
""")
SPLIT = _pattern(rf"(?<![\w/-])({SPLIT_WORD})(?![\w/-])")
FILLER = _pattern(r"^(?:.*\b(?:the|with|and|an|has|got|using|to|by|done|finished|completed?)\ )")
NO_METRIC = _pattern(r"""
    (?<![a-z])(?:time|times|elapsed|eta|took|dur|duration|remaining|runtime|speed|throughput|seconds?|secs?|mem|memory
    |version|v_num|seed|pid|port|id|fold|size|shape|epochs?|params|parameters|device|flos|line|python|workers)(?![a-z])
  | ^(?:total|data|in|at|of|is|to|for|from|on|v|step|batch|iter)$ | /s$ | ^m?s/
""")


@dataclass
class Reading:
    metrics: dict[str, float] = field(default_factory=dict)
    epoch: float | None = None
    epochs: int | None = None
    step: int | None = None
    steps: int | None = None
    ends_epoch: bool = False  # it says that the epoch is over
    is_keras: bool = False  # a bar, whose last state sums up the epoch

    @property
    def is_counted(self) -> bool:
        return self.epoch is not None or self.step is not None


def read_line(line: str, heading: str = "") -> Reading:
    """`heading` is the split that an earlier line announced. A line with an epoch or a step is not under it."""
    text, reading = COLORS.sub("", line), Reading()
    if NOT_A_REPORT.search(text):
        return reading
    if bar := KERAS.match(text):
        reading.step, reading.steps, reading.is_keras = int(bar[1]), int(bar[2]) if bar[2].isdigit() else None, True
        text = text[bar.end() :].lstrip()
    text = WRAPPED.sub(r" \1", re.sub(r"'s\b|[\"']", "", text))
    text = _take_counters(straightened(NOISE.sub("|", LOG_PREFIX.sub("", text))), reading)
    pairs = list(PAIR.finditer(text))
    if ABOUT_THE_PAST.search(text[: pairs[0].start("value")] if pairs else text):
        return Reading()
    _take_metrics(text, pairs, reading, "" if reading.is_counted else heading)
    reading.ends_epoch = reading.step is None and bool(reading.metrics or ENDED.search(text))
    return reading


def split_in(text: str) -> str:
    """The last word such as "train" or "val" in some text."""
    return ["", *SPLIT.findall(text)][-1].lower()


def is_wanted(name: str) -> bool:
    """False for times, sizes, versions and the like."""
    return not NO_METRIC.search(name) or (is_metric(name) and "time" not in name)


def _take_counters(text: str, reading: Reading) -> str:
    """The text without them."""

    def without(found: re.Match[str]) -> str:
        joins_a_name = re.match(r"(?i)(at|after|in|for|on)\s", found[0])
        return f"{text[: found.start()]}{'' if joins_a_name else '|'}{text[found.end() :]}"

    if both := EPOCH_AND_STEP.match(text):
        reading.epoch, reading.epochs, reading.step, reading.steps = map(_whole, both.groups())
        return without(both)
    if found := EPOCH.search(text):
        reading.epoch = float(found[1]) if "." in found[1] else int(found[1])
        reading.epochs, text = _whole(found[2]), without(found)
    if not reading.is_keras and (found := STEP.search(text) or BARE_STEP.search(text)):
        numbers = [*(number for number in map(_whole, found.groups()) if number is not None), None]
        reading.step, reading.steps, text = numbers[0], numbers[1], without(found)
    return text


def _whole(text: str | None) -> int | None:
    return None if text is None else int(text.replace(",", ""))


def _take_metrics(text: str, pairs: list[re.Match[str]], reading: Reading, split: str) -> None:
    position = 0
    for pair in pairs:
        ahead = text[position : pair.start()] + pair["name"].partition("(")[0]
        split, position = split_in(ahead) or split, pair.end()
        name = as_column(FILLER.sub("", pair["name"]))
        if not name or not is_wanted(name) or not _is_plausible(name, pair, reading):
            continue
        if split and not HAS_SPLIT.search(name) and not is_scheduled(name):
            name = f"{split}_{name}"
        value = float(pair["value"].replace(",", "")) / (int(pair["of"] or 1) or 1)
        reading.metrics[f"{name}_2" if name in reading.metrics else name] = value


def _is_plausible(name: str, pair: re.Match[str], reading: Reading) -> bool:
    """The less a name looks like a metric's, the more the rest must."""
    is_whole, has_sign = pair["value"].replace(",", "").lstrip("+-").isdigit(), pair["sign"].strip() in (":", "=")
    if pair["of"]:
        return is_whole and is_metric(name)
    if has_sign:
        return is_metric(name) or (name.count("_") < 4 and (reading.is_counted or not is_whole))
    last_word = as_column(pair["name"].split()[-1])
    if is_whole:
        return reading.is_counted and is_metric(last_word) and last_word != "top"
    return is_metric(last_word) or is_scheduled(last_word) or (reading.is_counted and name.count("_") < 2)
