"""Rewrite the less usual ways of printing metrics as names followed by values."""

import re

from workbench.functions.metric_names import is_metric

NUMBER = r"[-+]?(?:(?:\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+\.\d+|\d+\.(?=[)\]])|\.\d+|\d+)(?:e[-+]?\d+)?|nan|inf)"
SPLIT_WORD = r"train(?:ing)?|val(?:id(?:at(?:ion|ing))?)?|test(?:ing)?|eval(?:uati(?:on|ng))?|dev"
PARTS = {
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
SPLITS_BEHIND = _pattern(r"{name}{is}(?P<rest>(?:{number} ?\({split}\)[ ,/|]*)+)")  # loss 0.5 (train) 0.6 (val)
ASIDE = _pattern(r"{name}{is}{number} ?[(\[](?P<aside>(?P<split>{split}){is}(?P<value>{number}))[)\]]")
VALUE_FIRST = _pattern(r"(?<=[:,|]) ?(?P<value>{number}) (?P<whole>(?:{split} )?{name})(?= ?(?:[,|]|\.?$))")
OF_A_FOLD = _pattern(r" (?:for|on|in|of) fold #?\d+(?:/\d+)?(?= ?[:=]| is )")
HEADING = _pattern(r"[\s#*=\[-]*({split})(?: (?:set|results|metrics|phase|error))?[\s:#*=\]-]*")


def straightened(text: str) -> str:
    if HAS_SPLIT.search(text):
        for pattern in SIDE_BY_SIDE:
            text = pattern.sub(
                lambda found: _named(found, found["splits"].split("/"), found["values"].split("/")), text
            )
        text = ASIDE.sub(_aside, SPLITS_BEHIND.sub(_splits_behind, text))
    return VALUE_FIRST.sub(_name_first, OF_A_FOLD.sub("", text))


def heading_in(line: str) -> str:
    """The split that a line such as "Validation:" announces."""
    return found[1].lower() if (found := HEADING.fullmatch(line)) else ""


def _named(found: re.Match[str], splits: list[str], values: list[str]) -> str:
    if len(splits) != len(values):
        return found[0]
    return "".join(f"|{split.strip()}_{found['name']}: {value}|" for split, value in zip(splits, values, strict=True))


def _splits_behind(found: re.Match[str]) -> str:
    pairs = re.findall(r"([^\s,/|()]+) ?\((\w+)\)", found["rest"])
    return _named(found, [split for _, split in pairs], [value for value, _ in pairs])


def _aside(found: re.Match[str]) -> str:
    """As in "loss=0.5 (val: 0.6)"."""
    name = re.sub(rf"(?i)^(?:{SPLIT_WORD})_", "", found["name"])
    return found[0].replace(found["aside"], f"{found['split']}_{name}: {found['value']}")


def _name_first(found: re.Match[str]) -> str:
    """As in "Epoch 2: 0.5 train loss, 20% accuracy"."""
    if found["value"].isdigit() or not is_metric(found["name"]):
        return found[0]
    return f" {found['whole'].replace(' ', '_')}: {found['value']}"
