"""Lines that differ in length: adjacency lists, Cytoscape's SIF, and DIMACS."""

import re
from collections.abc import Iterator, Sequence

from workbench.errors import InputError
from workbench.graphs.worker.readers.column_names import named_roles
from workbench.graphs.worker.readers.formats.reading import UNDIRECTED, EdgeRows, Reading, Source, numbered_lines
from workbench.io.worker.dialect import SPACES, Dialect
from workbench.io.worker.streams import TextStream
from workbench.io.worker.table import Row
from workbench.io.worker.text import TextOptions


def dialect_of(lines: list[str], options: TextOptions) -> Dialect:
    """Lines of many lengths cannot show their delimiter by splitting evenly, so it is the first that most have."""
    usual = (d for d in "\t;,|" if sum(d in line for line in lines) > len(lines) / (4 if d == "\t" else 2))
    return Dialect(options.delimiter or next(usual, SPACES), options.quotes)


def first_rows(source: Source) -> list[Row]:
    dialect = dialect_of(source.body, source.options)
    return [list(filter(None, dialect.split(line))) for line in source.body]


def is_adjacency_list(source: Source) -> bool:
    """By its suffix, or by the comments that NetworkX puts above one."""
    return source.has_suffix("adjlist") or any(re.match(r"# GMT \w{3} \w{3}", line) for line in source.lines[:2])


def read_adjacency_list(source: Source) -> Reading:
    return _read(source, has_relations=False)


def is_sif(source: Source) -> bool:
    """One with a header, as Hetionet's, is a plain table."""
    return source.has_suffix("sif") and not any(
        {"head", "tail"} <= named_roles(r).keys() for r in first_rows(source)[:1]
    )


def read_sif(source: Source) -> Reading:
    return _read(source, has_relations=True)


def is_dimacs(source: Source) -> bool:
    first = next((line for line in source.body if line.split()[0] != "c"), "")
    return bool(re.fullmatch(r"p\s+[a-z]+\s+\d+\s+\d+", first))


def read_dimacs(source: Source) -> Reading:
    """A line that starts with `a` is an arc, and one with `e` an edge. Either may have a weight."""
    stream = source.stream()
    lines = ((place, [*line.split(), "", "", ""]) for place, line in numbered_lines(stream, ("c", "p", "n")))
    directions = {"a": "directed", "e": UNDIRECTED}

    def edges() -> Iterator[tuple[int, Sequence[str]]]:
        for place, (letter, head, tail, weight, *_) in lines:
            if letter not in directions:
                raise InputError(f"{source.label}, line {place:,} is no arc or edge of DIMACS. Mend or remove it.")
            yield place, (head, "", tail, weight, directions[letter])

    return EdgeRows(edges(), stream, "line").as_reading()


def _read(source: Source, has_relations: bool) -> Reading:
    stream, dialect, comment = source.stream(), dialect_of(source.body, source.options), source.options.comment
    lines = numbered_lines(stream, ("#", "%") if comment is None else (comment,) * bool(comment))
    if source.options.header:
        next(lines, None)
    edges = EdgeRows(_edges(lines, stream, dialect, has_relations), stream, "line")
    edges.form = f"separated by {dialect.name}"
    return edges.as_reading(is_plain=not has_relations)


def _edges(
    lines: Iterator[tuple[int, str]], stream: TextStream, dialect: Dialect, has_relations: bool
) -> Iterator[tuple[int, Sequence[str]]]:
    for place, line in lines:
        if not (fields := list(filter(None, dialect.split(line)))):
            continue
        head, *tails = fields
        if not has_relations and tails and head.endswith(":"):  # as in "1: 2 3"
            head = head[:-1]
        if not tails:
            yield place, [head.removesuffix(":")]
        elif has_relations and len(tails) == 1:
            raise InputError(
                f"{stream.label}, line {place:,}: SIF needs a node, a relation and the nodes that it leads to, and "
                f'this is {line[:120]!r}. Mend the line, or pass format="table" if the file is not SIF.'
            )
        for tail in tails[has_relations:]:
            yield place, (head, tails[0] if has_relations else "", tail)
