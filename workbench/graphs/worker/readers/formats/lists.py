"""Formats whose lines differ in length: adjacency lists, Cytoscape's SIF, and DIMACS."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from workbench.errors import InputError
from workbench.graphs.worker.readers import bipartite
from workbench.graphs.worker.readers.column_names import is_plural, named_roles
from workbench.graphs.worker.readers.columns import Column
from workbench.graphs.worker.readers.declared import check_declared_nodes
from workbench.graphs.worker.readers.formats.reading import UNDIRECTED, EdgeFile, EdgeRows, PlacedRow, Reading
from workbench.io.questions import Offer, Question
from workbench.io.worker.lines import Line, delimiter_name, ragged_delimiter, read_lines
from workbench.io.worker.table import Row

ID = r"[A-Za-z_]*\d+"
# A node and its list, as in `7 1 2`, `u7: i1 i2` or `7,"[1, 2]"`. The groups are the delimiters before it and in it.
LIST_OF_IDS = re.compile(rf'{ID}(?:([\s,;|:]+"?\[?)(?:{ID}(?:(, ?|[\s;|]){ID}(?:\2{ID})*+)?)?\]?"?)?')
LITERAL = r"""(?:'[^']*'|"[^"]*"|\d+)"""
PYTHON_LIST = re.compile(rf"[\[{{](?:{LITERAL}(?:, ?{LITERAL})*+)?[\]}}]")


def first_rows(file: EdgeFile) -> list[Row]:
    """Return the fields of the first lines, without the empty ones."""
    return list(map(_splitter(file), file.body))


def _splitter(file: EdgeFile) -> Callable[[str], Row]:
    options, delimiter = file.source["options"], ragged_delimiter(file.source, file.body)
    has_only_ids = "delimiter" not in options and all(map(LIST_OF_IDS.fullmatch, file.body[1:]))

    def split(text: str) -> Row:
        if has_only_ids and LIST_OF_IDS.fullmatch(text):
            return re.findall(ID, text)
        return list(filter(None, Line(0, text).fields(delimiter, options.get("quotes", True))))

    return split


def is_adjacency_list(file: EdgeFile) -> bool:
    """One is known by its suffix or NetworkX's comments. Other lists of ids, such as LightGCN's, get a Question."""
    if file.has_suffix("adjlist") or any(re.match(r"# GMT \w{3} \w{3}", line) for line in file.lines[:2]):
        return True
    has_header = len(file.body) > 1 and not re.search(r"\d", file.body[0])
    if not _are_lists_of_ids(file.body[has_header:]):
        return False
    header = {"header": True} if has_header else {}
    problem = f'Each line of {file.label} has a name and a list, as in an adjacency list. If not, pass format="table".'
    raise Question(problem, [Offer(one.meaning, one.arguments | header) for one in list_offers(file)], first_rows(file))


def _are_lists_of_ids(texts: list[str]) -> bool:
    """Return whether each line starts with another id, and the ids after it are unlike the columns of a table."""
    lines = [line for text in texts if (line := LIST_OF_IDS.fullmatch(text))]
    rows = [re.findall(ID, line[0]) for line in lines]
    if not len(texts) == len({row[0] for row in rows}) > 1:
        return False
    lengths = set(map(len, rows))
    has_two_delimiters = {line[1].strip(" ") != line[2].strip(" ") for line in lines if line[2]} == {True}
    are_long_sets = len(rows) > min(lengths) > 6 and all(len(set(row[1:])) == len(row) - 1 for row in rows)
    return has_two_delimiters or len(lengths) > 3 or are_long_sets


def check_single_names(label: str, head: Column, tail: Column) -> None:
    """Raise InputError if the cells of an end hold lists. What stands at both ends is a name, whatever its form."""
    for end, other in (tail, head), (head, tail):
        cells = end.values - other.values
        if any("," in cell for cell in end.values & other.values):
            continue
        if any("," in cell for cell in cells) and all(map(PYTHON_LIST.fullmatch, cells)):
            setup, split = "import ast; ", 'map(ast.literal_eval, na_action="ignore")'
        elif separator := next((one for one in ";|," if _are_lists(end, other, one)), None):
            setup, split = "", rf'astype("string").str.split(r"\s*[{separator}]\s*")'
        else:
            continue
        key, example = repr(end.name or end.index), max(sorted(cells), key=len)
        raise InputError(
            f"{label} has lists where the heads or the tails should be, such as {example!r:.80}. If each is one name, "
            'pass format="table" or columns=. Otherwise pass a DataFrame df of the table, with a row for each edge:\n'
            f"    {setup}df[{key}] = df[{key}].{split}; df = df.explode({key}).dropna(subset=[{key}])"
        )


def _are_lists(end: Column, other: Column, separator: str) -> bool:
    """The items of lists turn up in any place, whereas each part of "Smith, John" or "Paris, Texas" keeps its own."""
    rows = [[item.strip() for item in cell.split(separator)] for cell in end.values]
    several = [row for row in rows if len(row) > 1]
    if len(several) < max(2, len(rows) / 10) or any(separator in cell for cell in end.values & other.values):
        return False
    first, later = {row[0] for row in rows}, {item for row in several for item in row[1:]}
    lengths, are_ids = set(map(len, rows)), all(re.fullmatch(ID, item) for item in first | later)
    if is_plural(end.name) and (are_ids or (len(lengths) > 1 and separator != ",")):
        return True
    steps = {step for row in several for step in pairwise(row) if step[0] in later}
    are_mixed = 3 * len(first & later) > len(first | later) and len(steps) > len(dict(steps))
    return are_mixed and (lengths != {2} or separator != ",")


def list_offers(file: EdgeFile) -> list[Offer]:
    """Offer lists of neighbours, and lists of items. Items are likelier if few have a line, or one is on its own."""
    nodes = "an adjacency list: the first node on a line links to each other"
    if file.has_types or file.earlier:
        return [Offer(nodes, {"format": "adjlist"})]
    items = "the first name on a line is a user, and the others are its items; user 5 is not item 5"
    found = [
        Offer(nodes, {"format": "adjlist", "types": bipartite.ONE_TYPE}),
        Offer(items, {"format": "adjlist", "types": bipartite.UNNAMED_TYPES}),
    ]
    rows = list(filter(None, first_rows(file)))
    listed = {name for row in rows for name in row[1:]}
    few_have_a_line = 2 * sum(row[0] in listed for row in rows) < len(listed)
    return found[::-1] if few_have_a_line or any(row[0] in row[1:] for row in rows) else found


def read_adjacency_list(file: EdgeFile) -> Reading:
    return _read_lists(file, has_relations=False).as_reading(is_plain=True)


def is_sif(file: EdgeFile) -> bool:
    """A .sif file with a header, such as Hetionet's, is a plain table."""
    return file.has_suffix("sif") and not any({"head", "tail"} <= named_roles(r).keys() for r in first_rows(file)[:1])


def read_sif(file: EdgeFile) -> Reading:
    return _read_lists(file, has_relations=True).as_reading()


def _read_lists(file: EdgeFile, has_relations: bool) -> EdgeRows:
    options, split = file.source["options"], _splitter(file)
    comments = tuple(filter(None, [options["comment"]])) if "comment" in options else ("#", "%")
    lines = read_lines(file.source, comments)
    if options.get("header"):
        next(lines, None)

    def rows() -> Iterator[PlacedRow]:
        for line in lines:
            names = split(line.text)
            if has_relations and len(names) == 2:
                problem = f"SIF needs a node, a relation and the nodes that it leads to, and this is {line.text!r:.120}"
                raise lines.fault(line.number, f'{problem}. Fix the line, or pass format="table" if it is not SIF.')
            if len(names) == 1:
                yield line.number, [names[0].removesuffix(":")]
            elif has_relations:
                yield from ((line.number, (names[0], names[1], tail)) for tail in names[2:])
            else:  # the head may end in a colon, as in "ann: bob eve"
                yield from ((line.number, (names[0].removesuffix(":"), "", tail)) for tail in names[1:])

    edges = EdgeRows(rows(), lines, "line")
    edges.form = f"separated by {delimiter_name(ragged_delimiter(file.source, file.body))}"
    return edges


def dimacs_sizes(file: EdgeFile) -> re.Match[str] | None:
    first = next((line for line in file.body if line.split()[0] != "c"), "")
    return re.fullmatch(r"p\s+[a-z]+\s+(\d{1,18})\s+(\d{1,18})", first)


def read_dimacs(file: EdgeFile) -> Reading:
    """A line that starts with `a` is an arc, and one with `e` an undirected edge. Either may have a weight."""
    sizes = dimacs_sizes(file)
    if not sizes:
        raise InputError(f"{file.label} has no line such as 'p sp 4 5', as DIMACS files do. Leave format= out.")
    num_nodes, num_edges = map(int, sizes.groups())
    check_declared_nodes(file.source, num_nodes)
    lines = read_lines(file.source, ("c", "p", "n", "#", "%"))

    def rows() -> Iterator[PlacedRow]:
        first_node = 1
        for line in lines:
            letter, head, tail, weight = [*line.fields(), "", "", ""][:4]
            if letter not in ("a", "e"):
                raise lines.fault(line.number, "this is no arc or edge of DIMACS. Fix or remove it.")
            first_node = 0 if "0" in (head, tail) else first_node
            yield line.number, (head, "", tail, weight, "directed" if letter == "a" else UNDIRECTED)
        yield from ((0, [str(first_node + index)]) for index in range(num_nodes))

    return EdgeRows(rows(), lines, "line").as_reading(declared_edges=num_edges)
