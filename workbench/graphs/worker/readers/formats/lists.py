"""Formats whose lines differ in length: adjacency lists, Cytoscape's SIF, and DIMACS."""

import re
from collections.abc import Iterator

from workbench.errors import InputError
from workbench.graphs.worker.readers.column_names import named_roles
from workbench.graphs.worker.readers.declared import check_declared_nodes
from workbench.graphs.worker.readers.formats.reading import UNDIRECTED, EdgeFile, EdgeRows, PlacedRow, Reading
from workbench.io.worker.lines import Line, Lines, delimiter_name, ragged_delimiter, read_lines
from workbench.io.worker.table import Row


def first_rows(file: EdgeFile) -> list[Row]:
    """Return the fields of the first lines, without the empty ones."""
    delimiter = ragged_delimiter(file.source, file.body)
    return [_names(file, Line(0, text), delimiter) for text in file.body]


def is_adjacency_list(file: EdgeFile) -> bool:
    """One is known by its suffix, or by the comments that NetworkX puts above it."""
    return file.has_suffix("adjlist") or any(re.match(r"# GMT \w{3} \w{3}", line) for line in file.lines[:2])


def read_adjacency_list(file: EdgeFile) -> Reading:
    return _read_lists(file, has_relations=False).as_reading(is_plain=True)


def is_sif(file: EdgeFile) -> bool:
    """A .sif file with a header, such as Hetionet's, is a plain table."""
    return file.has_suffix("sif") and not any({"head", "tail"} <= named_roles(r).keys() for r in first_rows(file)[:1])


def read_sif(file: EdgeFile) -> Reading:
    return _read_lists(file, has_relations=True).as_reading()


def _read_lists(file: EdgeFile, has_relations: bool) -> EdgeRows:
    options, delimiter = file.source["options"], ragged_delimiter(file.source, file.body)
    comments = tuple(filter(None, [options["comment"]])) if "comment" in options else ("#", "%")
    lines = read_lines(file.source, comments)
    if options.get("header"):
        next(lines, None)

    def rows() -> Iterator[PlacedRow]:
        for line in lines:
            names = _names(file, line, delimiter)
            if len(names) == 1:
                yield line.number, [names[0].removesuffix(":")]
            elif has_relations and len(names) == 2:
                problem = (
                    f"SIF needs a node, a relation and the nodes that it leads to, and this is {line.text[:120]!r}"
                )
                raise lines.fault(line.number, f'{problem}. Fix the line, or pass format="table" if it is not SIF.')
            elif has_relations:
                yield from ((line.number, (names[0], names[1], tail)) for tail in names[2:])
            else:  # the head may end in a colon, as in "1: 2 3"
                yield from ((line.number, (names[0].removesuffix(":"), "", tail)) for tail in names[1:])

    edges = EdgeRows(rows(), lines, "line")
    edges.form = f"separated by {delimiter_name(delimiter)}"
    return edges


def _names(file: EdgeFile, line: Line, delimiter: str) -> Row:
    return list(filter(None, line.fields(delimiter, file.source["options"].get("quotes", True))))


def is_dimacs(file: EdgeFile) -> bool:
    return _dimacs_sizes(file) is not None


def read_dimacs(file: EdgeFile) -> Reading:
    sizes = _dimacs_sizes(file)
    if not sizes:
        raise InputError(f"{file.label} has no line such as 'p sp 4 5', as DIMACS files do. Leave format= out.")
    num_nodes, num_edges = map(int, sizes.groups())
    check_declared_nodes(file.source, num_nodes)
    lines = read_lines(file.source, ("c", "p", "n", "#", "%"))
    return EdgeRows(_dimacs_rows(lines, num_nodes), lines, "line").as_reading(declared_edges=num_edges)


def _dimacs_sizes(file: EdgeFile) -> re.Match[str] | None:
    first = next((line for line in file.body if line.split()[0] != "c"), "")
    return re.fullmatch(r"p\s+[a-z]+\s+(\d{1,18})\s+(\d{1,18})", first)


def _dimacs_rows(lines: Lines, num_nodes: int) -> Iterator[PlacedRow]:
    """A line that starts with `a` is an arc, and one with `e` an undirected edge. Either may have a weight."""
    first_node = 1
    for line in lines:
        letter, head, tail, weight = [*line.fields(), "", "", ""][:4]
        if letter not in ("a", "e"):
            raise lines.fault(line.number, "this is no arc or edge of DIMACS. Fix or remove it.")
        first_node = 0 if "0" in (head, tail) else first_node
        yield line.number, (head, "", tail, weight, "directed" if letter == "a" else UNDIRECTED)
    yield from ((0, [str(first_node + index)]) for index in range(num_nodes))
