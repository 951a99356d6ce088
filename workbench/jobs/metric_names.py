"""Tell from a name whether it is a metric, whether higher or lower is better, and which data it is measured on."""

import re
from functools import lru_cache

# Each of these is a regular expression for one word of a name.
LOWER_IS_BETTER = (
    r"\w*loss\w*|err|error|[rn]?mse|mae|mape|ppl|perplexity|nll|kld?|cost|inertia|wer|cer|fid|bpc|violation|l[12]"
)
HIGHER_IS_BETTER = (
    r"acc|accuracy|\w*auc|auroc|auprc|f1|prec|precision|recall|r2|r²|mrr|hits?|ndcg|m?ap|m?iou|dice|bleu|rouge\w*|psnr"
    r"|ssim|rewards?|return|score|top|corr|correlation|pearson|spearman|ari|nmi|mcc|likelihood|sensitivity|specificity"
)
NO_DIRECTION = r"elbo|entropy|objective|norm|divergence|residual|recon|fitness"
SCHEDULED = r"lr|rate|epsilon|eps|temperature"  # these are settings, unless they stand among metrics or change
VALIDATION = r"val|valid|validation|validating|eval|evaluation|dev"
TEST = r"test|testing"
SPLITS = {"train": r"train|training", "val": VALIDATION, "test": TEST}

FOLD_WORDS = ("fold", "cv", "split", "seed", "repeat", "run")  # with a number, they name one of several separate fits
ABBREVIATIONS = {
    "validation": "val",
    "valid": "val",
    "training": "train",
    "testing": "test",
    "accuracy": "acc",
    "error": "err",
}


def _has_word(words: str, name: str) -> bool:
    """Return whether one of the words, perhaps with digits after it, is in the name. Underscores separate words."""
    return bool(re.search(rf"(?<![^\W_])(?:{words})\d*(?![^\W_])", name.lower()))


@lru_cache(4096)
def is_metric(name: str) -> bool:
    return _has_word(f"{LOWER_IS_BETTER}|{HIGHER_IS_BETTER}|{NO_DIRECTION}", name)


def is_result(name: str) -> bool:
    """Return whether the name, apart from its split, ends in a metric: `test_loss` does, and `loss_weight` does not."""
    words = [word for word in re.split(r"[_/.\s]+", name) if word and not split_of(word)]
    return bool(words) and is_metric(words[-1])


@lru_cache(4096)
def split_of(name: str) -> str:
    """Return "train", "val" or "test" if the name says which data it is measured on, and else ""."""
    return next((split for split, words in SPLITS.items() if _has_word(words, name)), "")


@lru_cache(4096)
def is_scheduled(name: str) -> bool:
    """Return whether the name is that of a setting that may follow a schedule, such as the learning rate."""
    return _has_word(SCHEDULED, name)


def direction(name: str) -> int:
    """Return 1 if higher is better, -1 if lower is, and 0 if the name does not tell."""
    if _has_word(LOWER_IS_BETTER, name):
        sign = -1
    elif _has_word(HIGHER_IS_BETTER, name):
        sign = 1
    else:
        return 0
    is_negated = _has_word("neg[_ ](?:mean|root|median|log)", name)  # as in scikit-learn's neg_log_loss
    return -sign if is_negated else sign


def is_of_test_data(name: str) -> bool:
    return _has_word(TEST, name)


@lru_cache(4096)
def validation_direction(name: str) -> int:
    """Return the `direction` of a metric on validation data, and 0 for any other name."""
    return direction(name) if _has_word(VALIDATION, name) and not is_of_test_data(name) else 0


@lru_cache(4096)
def normalized(name: str) -> str:
    """Return a key to compare names by, which is the same for "Validation Accuracy", `acc_val` and `val/acc`."""
    return " ".join(sorted(ABBREVIATIONS.get(word, word) for word in re.findall(r"[^\W_]+", name.lower())))


def as_column(text: str) -> str:
    """Turn a printed name into a column name of the history: "Train Loss" becomes `train_loss`."""
    return "_".join(re.findall(r"[\w@/.-]+", text.lower().replace("^", ""))).strip("-./")
