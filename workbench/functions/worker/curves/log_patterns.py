"""Rewrite the less usual ways of printing metrics as names followed by values."""

import re

from workbench.jobs.metric_names import is_metric

NUMBER = r"[-+]?(?:(?:\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+\.\d+|\d+\.(?=[)\]])|\.\d+|\d+)(?:e[-+]?\d+)?|nan|inf)"
SPLIT_WORD = r"train(?:ing)?|val(?:id(?:at(?:ion|ing))?)?|test(?:ing)?|eval(?:uati(?:on|ng))?|dev"
PARTS = {  # what each {placeholder} in the patterns below stands for
    "name": r"(?<![\w@/])(?P<name>[^\W\d][\w@]*)",
    "splits": rf"(?<![\w/])(?P<splits>(?:{SPLIT_WORD})(?:\s?/\s?(?:{SPLIT_WORD}))+)",
    "values": rf"(?P<values>{NUMBER}%?(?:\s?/\s?{NUMBER}%?)+)",
    "is": r"(?:\s*[:=]\s*|\s+)",
    "split": f"(?:{SPLIT_WORD})",
    "number": f"{NUMBER}%?",
}


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text.format_map(PARTS), re.IGNORECASE)


HAS_SPLIT = _pattern(r"(?<![a-z]){split}")
SIDE_BY_SIDE = (
    _pattern(r"{splits}[ _]{name}{is}{values}"),  # train/val loss: 0.5/0.6
    _pattern(r"{name} ?[(\[]?{splits}[)\]]?{is}{values}"),  # loss (train/val): 0.5 / 0.6
)
# loss 0.5 (train) 0.6 (val)
SPLITS_AFTER_VALUES = _pattern(r"{name}{is}(?P<rest>(?:{number} ?\({split}\)[ ,/|]*)+)")
# loss=0.5 (val: 0.6)
ASIDE = _pattern(r"{name}{is}{number} ?[(\[](?P<aside>(?P<split>{split}){is}(?P<value>{number}))[)\]]")
# Epoch 2: 0.5 train loss, 20% accuracy
VALUE_FIRST = _pattern(r"(?<=[:,|]) ?(?P<value>{number}) (?P<full_name>(?:{split} )?{name})(?= ?(?:[,|]|\.?$))")
# The middle of "accuracy for fold 3: 0.9"
FOR_A_FOLD = _pattern(r" (?:for|on|in|of) fold #?\d+(?:/\d+)?(?= ?[:=]| is )")
# "Validation:" or "=== Test results ==="
HEADING = _pattern(r"[\s#*=\[-]*({split})(?: (?:set|results|metrics|phase|error))?[\s:#*=\]-]*")


def rewrite_as_pairs(text: str) -> str:
    """Rewrite a line so that each value follows its full name, as in "|train_loss: 0.5||val_loss: 0.6|"."""
    if HAS_SPLIT.search(text):
        for pattern in SIDE_BY_SIDE:
            text = pattern.sub(_rewrite_side_by_side, text)
        text = SPLITS_AFTER_VALUES.sub(_rewrite_splits_after_values, text)
        text = ASIDE.sub(_rewrite_aside, text)
    text = FOR_A_FOLD.sub("", text)
    return VALUE_FIRST.sub(_rewrite_value_first, text)


def split_of_heading(line: str) -> str:
    """Return the split that a line such as "Validation:" announces, or "" if the line is no heading."""
    heading = HEADING.fullmatch(line)
    return heading[1].lower() if heading else ""


def _one_pair_per_split(match: re.Match[str], splits: list[str], values: list[str]) -> str:
    if len(splits) != len(values):
        return match[0]
    return "".join(f"|{split.strip()}_{match['name']}: {value}|" for split, value in zip(splits, values, strict=True))


def _rewrite_side_by_side(match: re.Match[str]) -> str:
    return _one_pair_per_split(match, match["splits"].split("/"), match["values"].split("/"))


def _rewrite_splits_after_values(match: re.Match[str]) -> str:
    pairs = re.findall(r"([^\s,/|()]+) ?\((\w+)\)", match["rest"])
    return _one_pair_per_split(match, [split for _, split in pairs], [value for value, _ in pairs])


def _rewrite_aside(match: re.Match[str]) -> str:
    name = re.sub(rf"(?i)^(?:{SPLIT_WORD})_", "", match["name"])
    return match[0].replace(match["aside"], f"{match['split']}_{name}: {match['value']}")


def _rewrite_value_first(match: re.Match[str]) -> str:
    if match["value"].isdigit() or not is_metric(match["name"]):
        return match[0]
    return f" {match['full_name'].replace(' ', '_')}: {match['value']}"
