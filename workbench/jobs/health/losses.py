"""Pick the curves that findings are made from, by their names, and describe a noisy curve. No I/O."""

import re
from itertools import pairwise
from statistics import median

from workbench.jobs.metric_names import split_of
from workbench.jobs.progress import Curve

LOSS = re.compile(r"\w*loss(es)?|nll|r?mse|mae|cost|ce|bce|xent|crossentropy|ppl|perplexity|bpc")
ACCURACY = {"acc", "accuracy", "acc1", "top1"}
SUMMARIES = {"avg", "average", "mean", "batch", "epoch", "step", "iter", "running", "total", "smooth", "current", "set"}
# In these kinds of training, a healthy loss may rise, or stay where it is.
REINFORCEMENT = re.compile(r"rewards?|returns?|rew|episodes?|episodic|policy|actor|td|q|epsilon")
ADVERSARIAL = re.compile(r"(loss|err)?[dg](loss)?|gen|generator|disc?|discriminator|critic|adv|adversarial|w?gan")

Curves = dict[str, Curve]


def _words(name: str) -> list[str]:
    """Return the words of a name that say what is measured, and not where or over what."""
    return [word for word in re.findall(r"[^\W_]+", name.lower()) if not split_of(word) and word not in SUMMARIES]


def is_loss(name: str) -> bool:
    words = _words(name)
    return any(map(LOSS.fullmatch, words)) and not {"scale", "weight", "best", "min", "std"}.intersection(words)


def is_regression_error(name: str) -> bool:
    return bool({"mse", "rmse", "mae"}.intersection(_words(name)))


def is_reinforcement(name: str) -> bool:
    return any(map(REINFORCEMENT.fullmatch, _words(name)))


def need_not_fall(curves: Curves) -> bool:
    """Return whether these are the curves of a GAN or of reinforcement learning."""
    return any(
        is_reinforcement(name) or any(map(ADVERSARIAL.fullmatch, _words(name))) for name in curves if len(curves[name])
    )


def main_loss(curves: Curves, *splits: str) -> str:
    """Return the name of the whole loss on the first of these splits that has one, or "". A term of it is not that."""
    for split in splits:
        names = [name for name in curves if is_loss(name) and (split_of(name) or "train") == split]
        whole = [name for name in names if _words(name) == ["loss"]] or (names if len(names) == 1 else [])
        if whole:
            return max(whole, key=lambda name: len(curves[name]))
    return ""


def counterpart(curves: Curves, name: str) -> str:
    """Return the name of the same metric on held-out data, or ""."""
    same = [other for other in curves if _words(other) == _words(name)]
    return next((other for split in ("val", "test") for other in same if split_of(other) == split), "")


def accuracy(curves: Curves, *splits: str) -> tuple[str, list[float]]:
    """Return the name of the accuracy on the first of these splits that has one, and its values from 0 to 1."""
    for split in splits:
        for name, curve in curves.items():
            words = _words(name)
            if curve and len(words) == 1 and words[0] in ACCURACY and (split_of(name) or "train") == split:
                scale = 100 if max(values_of(curve)) > 1 else 1
                return name, [value / scale for value in values_of(curve)]
    return "", []


def values_of(curve: Curve) -> list[float]:
    return [value for _, value in curve]


def noise_of(values: list[float]) -> float:
    """Estimate the standard deviation around the trend, by second differences, which a few jumps do not move."""
    steps = [later - earlier for earlier, later in pairwise(values)]
    bends = [abs(later - earlier) for earlier, later in pairwise(steps)]
    return median(bends) / 1.652 if bends else 0.0


def in_parts(values: list[float], parts: int) -> list[list[float]]:
    """Split the values, in order, into at most so many parts of nearly equal length."""
    parts = min(parts, len(values))
    return [values[len(values) * part // parts : len(values) * (part + 1) // parts] for part in range(parts)]


def has_lately_risen(rates: list[float]) -> bool:
    """Return whether a learning rate has reached its peak only in the second half, as in a warm-up."""
    return len(rates) > 1 and rates.index(max(rates)) >= len(rates) // 2


def show(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}"
