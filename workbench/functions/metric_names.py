"""What a metric's name says about it: whether it is one at all, and which way is better."""

import re
from functools import lru_cache

LOWER = r"\w*loss\w*|err|error|[rn]?mse|mae|mape|ppl|perplexity|nll|kld?|cost|inertia|wer|cer|fid|bpc|violation|l[12]"
HIGHER = (
    r"acc|accuracy|\w*auc|auroc|auprc|f1|prec|precision|recall|r2|r²|mrr|hits?|ndcg|m?ap|m?iou|dice|bleu|rouge\w*|psnr"
    r"|ssim|rewards?|return|score|top|corr|correlation|pearson|spearman|ari|nmi|mcc|likelihood|sensitivity|specificity"
)
NEITHER = r"elbo|entropy|objective|norm|divergence|residual|recon|fitness"
SCHEDULED = r"lr|rate|epsilon|eps|temperature"  # these are settings, unless they stand among metrics or change
VALIDATION, TEST = r"val|valid|validation|validating|eval|evaluation|dev", r"test|testing"
FOLD_WORDS = ("fold", "cv", "split", "seed", "repeat", "run")  # with a number, they name one of several separate fits
SHORT = {"validation": "val", "valid": "val", "training": "train", "testing": "test", "accuracy": "acc", "error": "err"}


def _has_word(words: str, name: str) -> bool:
    return bool(re.search(rf"(?<![^\W_])(?:{words})\d*(?![^\W_])", name.lower()))


@lru_cache(4096)
def is_metric(name: str) -> bool:
    return _has_word(f"{LOWER}|{HIGHER}|{NEITHER}", name)


def is_scheduled(name: str) -> bool:
    return _has_word(SCHEDULED, name)


def direction(name: str) -> int:
    """1 if higher is better, -1 if lower is, and 0 if the name does not tell."""
    sign = -1 if _has_word(LOWER, name) else int(_has_word(HIGHER, name))
    return -sign if _has_word("neg[_ ](?:mean|root|median|log)", name) else sign  # as in scikit-learn's neg_log_loss


def is_of_test_data(name: str) -> bool:
    return _has_word(TEST, name)


@lru_cache(4096)
def validation_direction(name: str) -> int:
    """As `direction`, but 0 unless the name is that of a metric on validation data."""
    return direction(name) if _has_word(VALIDATION, name) and not is_of_test_data(name) else 0


def plainly(name: str) -> str:
    """The same for "Validation Accuracy", `acc_val` and `val/acc`."""
    return " ".join(sorted(SHORT.get(word, word) for word in re.findall(r"[^\W_]+", name.lower())))


def as_column(text: str) -> str:
    """A printed name as the history has it: "Train Loss" becomes `train_loss`."""
    return "_".join(re.findall(r"[\w@/.-]+", text.lower().replace("^", ""))).strip("-./")
