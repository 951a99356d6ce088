"""Split lines into fields, and work out from a sample how a file wants that done."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from workbench.errors import InputError
from workbench.io.questions import Offer, Question

SPACES = " "
DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", SPACES: "spaces", "::": "double colons"}
PADDING = " \t\xa0"
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)*|[.,]\d+)([eE][-+]?\d+)?")


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


@dataclass(frozen=True)
class Dialect:
    """A field counts as quoted only if quotes enclose all of it, so `5" disk` and `"Weird Al" Yankovic` stay whole.

    Spaces around an unquoted field are not part of it.
    """

    delimiter: str
    quotes: bool = True

    @cached_property
    def _field(self) -> re.Pattern[str]:
        if self.delimiter == SPACES:
            return re.compile(r'(?:"((?:[^"]|"")*+)"|([^ \t]*))([ \t]+|\Z)')
        end = re.escape(self.delimiter)
        bare = f"[^{end}]*" if len(self.delimiter) == 1 else "(?s:.*?)"
        return re.compile(rf'(?: *"((?:[^"]|"")*+)" *|({bare}))({end}|\Z)')

    @property
    def name(self) -> str:
        return DELIMITERS.get(self.delimiter, repr(self.delimiter))

    def split(self, line: str) -> list[str]:
        if not self.quotes or '"' not in line:
            return self.split_literally(line)
        fields = []
        for match in self._field.finditer(line.strip(" \t") if self.delimiter == SPACES else line):
            quoted, bare, end = match.groups()
            fields.append(bare.strip(PADDING) if quoted is None else quoted.replace('""', '"'))
            if not end:
                break
        return fields

    def split_literally(self, line: str) -> list[str]:
        if self.delimiter == SPACES:
            return re.split(r"[ \t]+", line.strip(PADDING))
        return [field.strip(PADDING) for field in line.split(self.delimiter)]


def detect(lines: list[str], label: str, quotes: bool, is_adjustable: bool = False) -> Dialect:
    """The delimiter that gives most lines the same number of fields."""
    lines = [line for line in lines if line.strip()]
    lines = [line for line in lines if line.lstrip()[0] not in "#%"] or lines
    shares, widths = {}, {}
    for delimiter in DELIMITERS:
        counts = Counter(len(Dialect(delimiter, quotes).split(line)) for line in lines)
        counts.pop(1, None)
        widths[delimiter], most = counts.most_common(1)[0] if counts else (1, 0)
        shares[delimiter] = most / max(1, len(lines))
    if shares[SPACES] == 1 > shares["\t"] > 0 and widths[SPACES] == widths["\t"]:
        return Dialect(SPACES, quotes)  # tabs on some lines and spaces on others
    if shares["\t"] >= 0.5:
        return Dialect("\t", quotes)
    best = max(shares[delimiter] for delimiter in ";,|")
    if shares["::"] > best and shares["::"] == shares[SPACES] and not all("::" in line.split()[0] for line in lines):
        return Dialect("::", quotes)  # and not names like Gene::7 between spaces
    if shares["::"] > max(shares[";"], shares[","]) and all(re.match(r"\d+::", line) for line in lines):
        return Dialect("::", quotes)  # MovieLens's titles hold spaces, and its genres bars
    rivals = [delimiter for delimiter in ";,|" if shares[delimiter] == best]
    if "," in rivals and best and _commas_are_decimal(lines, shares):
        rivals.remove(",")
    if best < 0.5 or not rivals:
        return Dialect(max(DELIMITERS, key=lambda d: shares[d] if d != "," or rivals else 0), quotes)
    if len(rivals) > 1:
        first, second = rivals[:2]
        problem = f"{label} splits evenly at {DELIMITERS[first]} and at {DELIMITERS[second]}."
        if not is_adjustable:
            raise InputError(f"{problem} Save it with tabs between its columns.")
        offers = [Offer(f"rows like {Dialect(d, quotes).split(lines[-1])!r:.90}", {"delimiter": d}) for d in rivals]
        raise Question(f"{problem} Say which in delimiter=.", offers)
    return Dialect(rivals[0], quotes)


def _commas_are_decimal(lines: list[str], shares: dict[str, float]) -> bool:
    """Whether every comma is inside a number that is a whole field under another delimiter."""
    for delimiter in (";", SPACES):
        if shares[delimiter] >= shares[","]:
            fields = (field for line in lines for field in Dialect(delimiter).split(line))
            if all(re.fullmatch(r"[-+]?\d+,\d+([eE][-+]?\d+)?", field) for field in fields if "," in field):
                return True
    return False
