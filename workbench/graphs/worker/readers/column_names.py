"""What the titles of an edge list's columns say, and whether its first row holds titles at all."""

import re
from collections.abc import Iterable, Sequence
from itertools import combinations, pairwise, permutations

from workbench.io.worker.dialect import is_number
from workbench.io.worker.table import Row, Table

WORDS = {
    "head": "head source src from subject subj lhs left start origin",
    "relation": "relation rel relationship predicate pred property type interaction label edge kind",
    "tail": "tail target dst dest destination to object obj rhs right end",
    "weight": "weight weights",
}
LETTERS = {"h": "head", "s": "head", "r": "relation", "p": "relation", "t": "tail", "o": "tail", "w": "weight"}
PAIRED = re.compile(r"(node|vertex|entity|gene|protein|user|drug|word|id)([12ab])")
TWINS = "x/y a/b 1/2 u/v from/to source/target src/dst head/tail left/right start/end subject/object"
DATE = re.compile(r"(\d{4}-\d\d-[\d#]{2}|\d{1,4}[/.]\d\d?[/.]\d{2,4})([T ]\d\d?:.*)?")
DATE_IN_DIGITS = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{6})?")
MOST_COLUMNS = 40  # that are weighed
MISSING_WORDS = {"na", "n/a", "nan", "null", "none", "inf"}
ID_WORDS = {"id", "ids", "idx", "index", "key", "code", "name", "no", "number", "symbol"}
# Two ends whose titles are on different lines are never the same things.
KINDS = (
    "user customer client buyer shopper reader reviewer visitor viewer listener student patient member person "
    "author actor",
    "item product sku asin isbn movie film book song track album artist game video article paper course restaurant "
    "anime recipe",
    "drug compound chemical",
    "gene protein",
    "disease illness phenotype symptom",
)
# A title that names the part that one plays towards another of the same kind.
PEERS = "follower followee following friend sender receiver recipient manager winner loser parent child neighbor"
MEASURES = (
    "weight rating rate score grade mark stars count plays playcount clicks views visits value amount quantity "
    "frequency freq strength confidence probability similarity correlation distance cost price duration flow volume"
)
TIMES = "time timestamp ts date datetime year month day"


def words_of(title: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*|\d+", title)]


def noun_of(title: str) -> str:
    """`user` for `userId`, `USERID` and `user_name`."""
    words = words_of(title.removesuffix(":token"))  # as RecBole marks its names
    noun = " ".join(word for word in words if word not in ID_WORDS)
    return next((bare for bare in (noun.removesuffix("id"), noun.removesuffix("s")) if _kind_of(bare)), noun)


def _kind_of(noun: str) -> str | None:
    return next((kind for kind in KINDS if noun in kind.split()), None)


def are_two_kinds(first: str, second: str) -> bool:
    kinds = {_kind_of(noun_of(title)) for title in (first, second)}
    return len(kinds) == 2 and None not in kinds


def are_one_kind(first: str, second: str) -> bool:
    """As `movieId` and `item`."""
    ours, theirs = (_kind_of(noun := noun_of(title)) or noun.removesuffix("s") for title in (first, second))
    return bool(ours) and ours == theirs


def are_peers(first: str, second: str) -> bool:
    return _has_any(first, PEERS) or _has_any(second, PEERS)


def are_turned(ends: Sequence[str], others: Sequence[str]) -> bool:
    """Whether two pairs of titles name the same two things, the other way round."""
    is_swap = bool(ends[0]) and ends[0] != ends[1] and list(ends) == list(others)[::-1]
    return is_swap or (all(map(are_one_kind, ends, others[::-1])) and not any(map(are_one_kind, ends, others)))


def names_things(title: str) -> bool:
    return bool(_kind_of(noun_of(title)) or (noun_of(title) and ID_WORDS.intersection(words_of(title)[-1:])))


def is_measure(title: str) -> bool:
    return _has_any(title, MEASURES) and not names_things(title)


def is_time(title: str) -> bool:
    return _has_any(title, TIMES) and not is_measure(title) and not names_things(title)


def _has_any(title: str, words: str) -> bool:
    return any(form in words.split() for word in words_of(title) for form in (word, word.removesuffix("s")))


def are_twins(first: str, second: str) -> bool:
    """As `x_name` and `y_name`, in that order."""
    ours, theirs = words_of(first), words_of(second)
    differences = [f"{one}/{other}" for one, other in zip(ours, theirs, strict=False) if one != other]
    return len(ours) == len(theirs) and len(differences) == 1 and differences[0] in TWINS.split()


def type_columns(header: Row) -> tuple[int, int] | None:
    """Those like `head_type` and `tail_type`."""
    typed = [index for index, title in enumerate(header) if _has_any(title, "type kind")]
    return next(((a, b) for a, b in permutations(typed, 2) if are_twins(header[a], header[b])), None)


def titles_of(table: Table) -> Row:
    """Empty where the header says nothing, as the numbers that pandas gives an array's columns."""
    header = table.header or [""] * table.width
    return ["" if title.isdigit() or title.startswith("Unnamed: ") else title for title in header]


def named_roles(header: Row) -> dict[str, int]:
    """The columns whose names say what they are. Of several names for a role, the one listed first wins."""
    names = [re.sub(r"[\W_]", "", name.lower()) for name in header]
    if all(name in LETTERS for name in names if name):
        return {LETTERS[name]: index for index, name in enumerate(names) if name}
    stems = [re.sub(r"^(node|entity|edge)(?=.{2})|(?<=.{2})(node|entity|type)?(ids?|name)?$", "", n) for n in names]
    roles = {}
    for role, words in WORDS.items():
        matches = (among.index(word) for among in (names, stems) for word in words.split() if word in among)
        for index in matches:
            if role == "relation" or not names[index].endswith("type"):  # head_type is not the head
                roles[role] = index
                break
    for index, name in enumerate(names):
        if paired := PAIRED.fullmatch(name):
            roles.setdefault("head" if paired[2] in "1a" else "tail", index)
    return roles


def heads_a_matrix(first: Row, body: list[Row]) -> bool:
    """Whether the columns have the names of the rows, above numbers."""
    titles = first[-len(body[0]) + 1 :] if body and len(body[0]) > 2 else []
    if titles in (["0", "1"], ["0", "1", "2"]) or not len(titles) == len(set(titles)) >= max(2, len(body)):
        return False
    are_numbers = all(not cell or is_number(cell) for cell in body[0][1:])
    return (
        are_numbers
        and len(body) > 1
        and {row[0] for row in body} <= set(titles)
        and first[0] not in filter(None, titles[1:])
    )


def is_header(first: Row, body: list[Row], known: Iterable[object] = ()) -> bool:
    """`known` holds titles that the user named."""
    cells = [cell for cell in first if cell]
    if any(name in cells for name in known) or (not is_number(first[0]) and heads_a_matrix(first, body)):
        return True
    if len(cells) < 2 or any(is_number(cell) or cell.lower() in MISSING_WORDS for cell in cells):
        is_over_words = len(body) > 2 and not any(is_number(cell) for row in body for cell in row[:2])
        return cells == [str(index) for index in range(len(cells))] and (not first[0] or is_over_words)  # from pandas
    values, named = {cell for row in body if row != first for cell in row}, named_roles(first)
    if {"head", "tail"} <= named.keys():
        stems = {paired[1] for cell in cells if (paired := PAIRED.fullmatch(cell.lower()))}
        continues_series = any(re.match(rf"{stem}[\W_]?(\d|.$)", value.lower()) for stem in stems for value in values)
        return not continues_series and not values.issuperset(cells) and (len(cells[0]) > 1 or values.isdisjoint(cells))
    if not first[0] and len(cells) > 2 and body and all(row[0] and any(map(is_number, row[1:])) for row in body):
        return True  # the corner of a matrix
    if not values.isdisjoint(cells) or len(body) == 1:
        return False
    filled = [index for index, cell in enumerate(first) if cell and body]
    numbered = (all(is_number(row[i]) or DATE.fullmatch(row[i]) for row in body if i < len(row)) for i in filled)
    has_twins = len(cells) > 3 and any(are_twins(*pair) for pair in combinations(cells[:MOST_COLUMNS], 2))
    pairs = list(pairwise(cells[:MOST_COLUMNS]))
    has_roles = any(are_twins(*pair) and _has_any(pair[0], WORDS["head"]) for pair in pairs)
    has_roles |= len(body) >= 20 and any(
        are_two_kinds(*pair) for pair in pairs
    )  # few rows may be "drug treats disease"
    is_usual = (i in named.values() or names_things(c) or is_measure(c) or is_time(c) for i, c in enumerate(first))
    return (not first[0] and bool(body)) or any(numbered) or (has_twins and not body) or has_roles or all(is_usual)
