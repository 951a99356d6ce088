"""Parse the metrics, the epoch and the step out of one printed line. This module has no state, and does no I/O."""

import re
from dataclasses import dataclass, field

from workbench.functions.worker.curves.log_patterns import HAS_SPLIT, NUMBER, SPLIT_WORD, rewrite_as_pairs
from workbench.jobs.metric_names import FOLD_WORDS, as_column, is_metric, is_scheduled


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE | re.VERBOSE)


# Parts of the patterns for counters, by which we mean the epoch and the step.
COUNT = r"(\d{1,3}(?:,\d{3})+(?!\d)|\d+)"  # "1200" or "1,200"
TOTAL = rf"(?:\s*(?:/|of|out\ of)\s*{COUNT})?(?!\w|\.\d|[-:]\d\d[-:]\d)\s*[\])]?"  # "/10" or " of 10", if there
LEAD = r"(?:\b(?:at|after|in|for|on)\s+)?(?<![\w/@])"  # as in "loss after epoch 3: 0.2"

COLORS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x08")
# A number inside a repr, as in "tensor(0.5, grad_fn=...)", "np.float32(0.5)" or "loss: [0.5]".
WRAPPED_NUMBER = _pattern(
    rf"(?:\b(?:tf\.)?(?:tensor|array|(?:np\.)?(?:float|int)\d+)\(\[*|(?<=[:=])\s*\[)({NUMBER})(?:\]*(?:,[^()]*(?:\(\)[^()]*)?)?\)|\])"
)
# Text with digits that are no metrics. The last three lines match durations, sizes, speeds and short dates.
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
# Warnings, errors, tracebacks, tqdm's bars, and the summary that W&B prints of what was logged.
NOT_A_REPORT = re.compile(r'Warning: |\b(?:WARNING|ERROR)\b|^\s*File "|^\w+Error: |\d%\|.*\||^wandb: ')
# A line such as "Saved the best model, loss 0.2" repeats an earlier value.
ABOUT_THE_PAST = _pattern(
    r"\b(?:best|sav(?:ed|ing)|stopp\w+|resum\w+|restor\w+|load\w*|improve\w*|checkpoint|reduc\w+|[di][en]creased)\b"
)
IS_THE_BEST = _pattern(r"\d\ is\ (?:the|a)\ (?:new\ )?best\b")  # so does "loss 0.2 is the best so far"
ENDED = _pattern(r"\b(?:done|finish\w*|complete\w*|end\w*|took)\b")
EPOCH = _pattern(rf"{LEAD}(?:(?:train\w*\s+)?epoch|ep)\s*[:=\#]?\s*[\[(]?\s*\#?(\d+(?:\.\d+)?){TOTAL}")
STEP = _pattern(
    rf"""{LEAD}(?:(?:global[_\ ])?step|iter(?:ation)?|itr?|(?:mini-?)?batch(?:_idx)?|update|episode|round|generation)
    \s*[:=\#]?\s*[\[(]?\s*\#?{COUNT}{TOTAL}"""
)
# The start of a Keras progress bar, as in "32/100 [===>....]".
KERAS_BAR = _pattern(r"^\s*(\d+)/(\d+|unknown)\s+(?:\[[=>.]+\]|━+|-\s+\d+m?s|\d+m?s)")
# "[1, 2000]" or "[1/5][20/100]" at the start of a line.
EPOCH_AND_STEP = re.compile(r"^[\s|-]*\[\s*(\d+)(?:/(\d+))?(?:\]\s*\[|,)\s*(\d+)(?:/\s*(\d+))?\]")
# A step without a word for it: "[20/100]", "| 20/100 ", or a number at the start of a line.
# In "[0]Valid loss", the number is that of a process.
BARE_STEP = re.compile(
    r"\[\s*(\d+)\s*/\s*(\d+)(?:\s*\(\d+%\))?\]|^[\s|-]*\[?(\d+)(?:/\s*(\d+))?(?:\](?![^\W\d])|:?\s)"
    r"|\|\s*(\d+)/\s*(\d+)\s"
)
# "(20/100)" after nothing but tags such as "[proc 0]" or "Train:". Later in a line, it may count right answers.
STEP_AFTER_TAGS = _pattern(rf"""
    ^(?P<tags>(?:[\s|:-]|\[[^\[\]]*\]|(?:{SPLIT_WORD})\b)*+)
    (?:[(<]|(?<=\]\ ))\s*(?P<step>\d+)\s*/\s*(?P<steps>\d+)(?:\s*[)>]|:?\s)
""")
WORD = r"[^\W\d][\w@/^-]*(?:(?<=@\d)\.\d+|(?<=@)\.\d+)?(?:\ ?\([^\W\d][\w()]{0,12}\)|\ ?\(%\))?"
# A name of up to eight words and its value, as in "val loss: 0.5", "loss is 0.5" or "accuracy 45/50".
PAIR = _pattern(rf"""
    (?<![\w@/^.-])(?P<name>{WORD}(?:\ {WORD}){{0,7}}?)(?P<separator>\s*[:=]\s*|\s+(?:is|was|of|-)\s+|\s+)
    (?P<value>{NUMBER})(?:/(?P<denominator>\d+))?(?![\w/]|[.-]\d)
""")
SPLIT = _pattern(rf"(?<![\w/-])({SPLIT_WORD})(?![\w/-])")
# The words of a sentence that come before a metric's name, as in "finished with loss".
FILLER = _pattern(r"^(?:.*\b(?:the|with|and|an|has|got|using|to|by|done|finished|completed?)\ )")
NOT_A_METRIC = _pattern(r"""
    (?<![a-z])(?:time|times|elapsed|eta|took|dur|duration|remaining|runtime|speed|throughput|seconds?|secs?|mem|memory
    |version|v_num|seed|pid|port|id|fold|size|shape|epochs?|params|parameters|device|flos|line|python|workers)(?![a-z])
  | ^(?:total|data|in|at|of|is|to|for|from|on|v|step|batch|iter)$ | /s$ | ^m?s/
""")
# A word in front of a line's metrics that may say whose they are, as in "[EMA]" or "Teacher:". A date does not.
TAG = _pattern(rf"""
    \b(?!(?:{SPLIT_WORD}|{"|".join(FOLD_WORDS)}|done|finish\w*|complete\w*|end|ended|final|results?|set|of|at|after
        |epochs?|steps?|batch(?:es)?|[ap]m|mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec
    )\d*\b)[^\W\d_]{{2}}\w*
""")
MOST_TAGS = 3  # more words than these are a sentence


@dataclass
class Reading:
    """What one line, or one redraw of a progress bar, says about training."""

    metrics: dict[str, float] = field(default_factory=dict)
    epoch: float | None = None
    epochs: int | None = None  # the total, as in "epoch 3/10"
    step: int | None = None
    steps: int | None = None  # the total
    ends_epoch: bool = False  # it says that the epoch is over
    is_keras: bool = False  # it is a Keras progress bar, whose last state sums up the epoch
    tags: tuple[str, ...] = ()  # the words in front of its metrics that are no part of their names

    @property
    def has_counter(self) -> bool:
        return self.epoch is not None or self.step is not None


def read_line(line: str, heading: str = "") -> Reading:
    """Parse a line. One that reports nothing gives an empty Reading.

    `heading` is the split that an earlier line announced, such as "validation". It is put in front of the metrics'
    names, unless the line has an epoch or a step.
    """
    text = COLORS.sub("", line)
    reading = Reading()
    if NOT_A_REPORT.search(text):
        return reading
    text = _extract_keras_bar(text, reading)
    text = rewrite_as_pairs(_remove_noise(text))
    text = _extract_counters(text, reading)

    pairs = list(PAIR.finditer(text))
    before_first_value = text[: pairs[0].start("value")] if pairs else text
    if ABOUT_THE_PAST.search(before_first_value) or (not reading.has_counter and IS_THE_BEST.search(text)):
        return Reading()
    _extract_metrics(text, pairs, reading, "" if reading.has_counter else heading)
    reading.ends_epoch = reading.step is None and bool(reading.metrics or ENDED.search(text))
    return reading


def last_split_in(text: str) -> str:
    """Return the last word such as "train" or "val" in the text, or "" if there is none."""
    splits = SPLIT.findall(text)
    return splits[-1].lower() if splits else ""


def could_be_metric(name: str) -> bool:
    """Return False for the names of times, sizes, versions and the like."""
    return not NOT_A_METRIC.search(name) or (is_metric(name) and "time" not in name)


def _extract_keras_bar(text: str, reading: Reading) -> str:
    """Store the step of a Keras progress bar in `reading`, and return the text after the bar."""
    bar = KERAS_BAR.match(text)
    if not bar:
        return text
    reading.is_keras = True
    reading.step = int(bar[1])
    reading.steps = int(bar[2]) if bar[2].isdigit() else None
    return text[bar.end() :].lstrip()


def _remove_noise(text: str) -> str:
    """Remove quotes, reprs around numbers and a logger's prefix, and put a "|" in place of other noise."""
    text = re.sub(r"'s\b|[\"']", "", text)
    text = WRAPPED_NUMBER.sub(r" \1", text)
    text = LOG_PREFIX.sub("", text)
    return NOISE.sub("|", text)


def _extract_counters(text: str, reading: Reading) -> str:
    """Store the epoch and the step in `reading`, and return the text without them."""
    if both := EPOCH_AND_STEP.match(text):
        reading.epoch, reading.epochs, reading.step, reading.steps = map(_parse_count, both.groups())
        return _cut_out(text, both)
    if epoch := EPOCH.search(text):
        reading.epoch = float(epoch[1]) if "." in epoch[1] else int(epoch[1])
        reading.epochs = _parse_count(epoch[2])
        text = _cut_out(text, epoch)
    if reading.is_keras:
        return text
    step = STEP.search(text)
    if not step and (tagged := STEP_AFTER_TAGS.match(text)):
        reading.step, reading.steps = int(tagged["step"]), int(tagged["steps"])
        return f"{tagged['tags']}|{text[tagged.end() :]}"
    if step := step or BARE_STEP.search(text):
        counts = [_parse_count(group) for group in step.groups() if group is not None]
        reading.step = counts[0]
        reading.steps = counts[1] if len(counts) > 1 else None
        text = _cut_out(text, step)
    return text


def _cut_out(text: str, counter: re.Match[str]) -> str:
    """Put a "|" in place of the counter, or nothing between a name and its value: "loss after epoch 3: 0.2"."""
    follows_a_name = re.match(r"(?i)(at|after|in|for|on)\s", counter[0])
    separator = "" if follows_a_name else "|"
    return text[: counter.start()] + separator + text[counter.end() :]


def _parse_count(text: str | None) -> int | None:
    return None if text is None else int(text.replace(",", ""))


def _extract_metrics(text: str, pairs: list[re.Match[str]], reading: Reading, split: str) -> None:
    """Store the pairs that are metrics in `reading`. A word such as "val" also holds for the names after it."""
    position = 0
    for pair in pairs:
        up_to_value = text[position : pair.start()] + pair["name"].partition("(")[0]
        split = last_split_in(up_to_value) or split
        position = pair.end()

        name = as_column(FILLER.sub("", pair["name"]))
        if not name or not could_be_metric(name) or not _is_plausible(name, pair, reading):
            continue
        if split and not HAS_SPLIT.search(name) and not is_scheduled(name):
            name = f"{split}_{name}"
        if name in reading.metrics:
            name = f"{name}_2"
        if not reading.metrics:
            tags = TAG.findall(PAIR.sub("|", text[: pair.start()]).lower())
            reading.tags = tuple(tags) if len(tags) <= MOST_TAGS else ()
        denominator = int(pair["denominator"] or 1) or 1  # "0/0" is read as 0
        reading.metrics[name] = float(pair["value"].replace(",", "")) / denominator


def _is_plausible(name: str, pair: re.Match[str], reading: Reading) -> bool:
    """Decide whether a pair is a metric. The less its name looks like one, the more the rest of the line must."""
    is_integer = pair["value"].replace(",", "").lstrip("+-").isdigit()
    if pair["denominator"]:
        return is_integer and is_metric(name)
    if pair["separator"].strip() in (":", "="):
        return is_metric(name) or (name.count("_") < 4 and (reading.has_counter or not is_integer))
    last_word = as_column(pair["name"].split()[-1])
    if is_integer:
        return reading.has_counter and is_metric(last_word) and last_word != "top"
    return is_metric(last_word) or is_scheduled(last_word) or (reading.has_counter and name.count("_") < 2)
