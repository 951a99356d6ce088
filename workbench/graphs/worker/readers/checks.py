"""Signs of a misreading that show only once all edges have been read."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.errors import InputError
from workbench.graphs.worker.edges import EdgeSource, count_uses
from workbench.graphs.worker.readers import bipartite
from workbench.graphs.worker.readers.column_names import type_columns
from workbench.graphs.worker.readers.edge_lists import EdgeListReader
from workbench.graphs.worker.readers.evidence import ENOUGH_ROWS
from workbench.graphs.worker.readers.formats.plain import first_rows
from workbench.graphs.worker.readers.formats.reading import Reading
from workbench.io.questions import Offer, offers_in, question
from workbench.units import counted

_IF_HEADER = [Offer("the first row is no edge", {"header": True}), Offer("it is an edge", {"header": False})]


def question_first_rows(reader: EdgeListReader, train: EdgeSource) -> list[str]:
    """A first row that shares nothing with the rest, in a graph where that is rare, is probably a header."""
    unsure = [r for split, r in reader.readings if split == "train" and r.is_plain and not r.table.header]
    if reader.text_options.header is not None or not (copies := len(unsure)):  # each file may bring the same header
        return []
    if copies == 1 and _counts_the_rest(unsure[0], len(reader.entities.names), reader.files[0]["rows"]):
        problem = f"{unsure[0].table.label} starts with what may be its numbers of nodes and edges, read as an edge."
        return [question(problem, unsure[0].table.sample, _IF_HEADER)]
    if copies == 1 and _numbers_the_columns(unsure[0], train):
        problem = f"{unsure[0].table.label} starts with what may be the numbers of its columns, read as an edge."
        return [question(problem, unsure[0].table.sample, _IF_HEADER)]
    if copies == 1 and _first_row_recurs(train):
        return []
    names, _ = reader.names_and_types()
    degrees, uses = count_uses(train(), len(names), len(reader.relations))
    firsts = [[reading.table.sample[0][reading.roles[end]] for end in ("head", "tail")] for reading in unsure]
    is_first = pc.is_in(names, pa.array([name for ends in firsts for name in ends], names.type)).to_numpy(False)
    lonely, count = set(), 0
    for edges in train():
        apart = (degrees[edges.head] <= copies) & (degrees[edges.tail] <= copies)
        edges = edges.take(apart & ((uses[edges.relation] <= copies) | (len(uses) == 1)))
        count, edges = count + edges.size, edges.take(is_first[edges.head])
        lonely |= set(zip(names.take(edges.head).to_pylist(), names.take(edges.tail).to_pylist(), strict=True))
    found, total = [], int(uses.sum())
    for reading, ends in zip(unsure, firsts, strict=True):
        is_rare = total >= ENOUGH_ROWS and count <= max(copies, total / 10)
        if tuple(ends) in lonely and (is_rare or _stands_out(reading)):
            label, rows = reading.table.label, reading.table.sample
            problem = f"{label} starts with a row that shares no name with any other, so it may be a header."
            if len(uses) > 1 and is_rare and count <= max(copies, min(total // 100, 10_000)):
                with_roles = (
                    text for text in reading.warnings if any("header" in o.arguments for o in offers_in(text))
                )
                alone = question("Say so with header=True, or else header=False.", rows, _IF_HEADER)
                raise InputError(f"{problem} {next(with_roles, alone)}")
            found.append(question(f"{problem} It was read as an edge.", rows, _IF_HEADER))
    return found


def _counts_the_rest(reading: Reading, entities: int, rows: int) -> bool:
    *sizes, last = reading.table.sample[0]
    if rows < ENOUGH_ROWS or last != str(rows - 1) or not all(size.isdecimal() for size in sizes):
        return False
    return sum(map(int, sizes)) >= entities - 2 and all(last not in row for row in reading.table.sample[1:])


def _numbers_the_columns(reading: Reading, train: EdgeSource) -> bool:
    """As pandas does. The first entity, 0, then has no other edge, although 1 has several."""
    table = reading.table
    if table.sample[0] != list(map(str, range(table.width))) or len(table.sample) < ENOUGH_ROWS:
        return False
    first = next(iter(train())).take(slice(1))
    heads, tails = (sum(int(np.isin([e.head, e.tail], end).sum()) for e in train()) for end in (first.head, first.tail))
    return heads == 1 and tails > 3


def _first_row_recurs(train: EdgeSource) -> bool:
    """The usual case, which is quick to see: another edge shares an entity with the very first."""
    first, uses = next(iter(train())).take(slice(1)), 0
    for edges in train():
        for end in (edges.head, edges.tail):
            uses += int(np.count_nonzero((end == first.head) | (end == first.tail)))
        if uses > 2:
            return True
    return False


def _stands_out(reading: Reading) -> bool:
    """Whether, at either end, the first name is of a form that no other has, and the others have few forms."""

    def form(name: str) -> tuple[bool, ...]:
        return bool(re.search(r"\d", name)), name[:1].isupper(), name.isupper(), " " in name, "_" in name

    first, *others = reading.table.sample[:200]
    for index in (reading.roles["head"], reading.roles["tail"]):
        forms = {form(row[index]) for row in others}
        if len(others) >= 4 * len(forms) > 0 and form(first[index]) not in forms:
            return True
    return False


def question_sides(reader: EdgeListReader, train: EdgeSource) -> list[str]:
    reading, names = reader.readings[0][1], reader.entities.names
    table, ends = reading.table, (reading.roles["head"], reading.roles["tail"])
    if reader.is_prefixed or not reading.is_plain or not _are_numbers([row[i] for row in table.sample for i in ends]):
        return []
    others = names.filter(pc.invert(pc.ascii_is_decimal(names)))
    if type_columns(table.header or []) or not _are_numbers(name.as_py() for name in others):
        return []
    titles = reading.end_names
    found = bipartite.Ends.of(names.cast(pa.float64()).to_numpy(), ((edges.head, edges.tail) for edges in train()))
    if not found.seem_apart(*titles):
        return []
    problem = (
        f"In {table.label}, the heads and the tails share {counted(len(found.shared), 'number')}, each of which was "
        "read as one entity. If each side has its own numbers, say so with types=."
    )
    return [question(problem, first_rows(table), bipartite.offers(found, *titles))]


def _are_numbers(cells: Iterable[str]) -> bool:
    return all(map(bipartite.ID_NUMBER.fullmatch, cells))


def look_alikes(names: pa.Array, what: str) -> list[str]:
    """Names that are there twice, told apart only by what a reader cannot see or a program has changed."""
    odd = pc.unique(names.filter(pc.or_(pc.invert(pc.string_is_ascii(names)), pc.ends_with(names, ".0"))))
    plain = pc.replace_substring_regex(odd, r"[\x{200b}\x{200e}\x{200f}\x{2060}\x{feff}\x{ad}]", "")
    plain = pc.replace_substring_regex(pc.replace_substring_regex(plain, r"\p{Zs}", " "), r"^(\d+)\.0$", r"\1")
    plain = pc.utf8_normalize(pc.utf8_trim(plain, " "), "NFC")
    is_changed = pc.not_equal(odd, plain)
    odd, plain = odd.filter(is_changed), plain.filter(is_changed)
    if not len(odd) or not len(twice := pc.unique(names.filter(pc.is_in(names, plain)))):
        return []
    usual = twice[0].as_py()
    other = odd[pc.index(plain, twice[0]).as_py()].as_py()
    cause = "a non-breaking space" if "\xa0" in other else "a decimal point" if other.isascii() else "other characters"
    return [
        f"The {what} have {counted(len(twice), 'name')} twice, such as {usual!r}, once with {cause}: {other!a}. "
        "The two spellings were kept apart. If they mean one thing, replace one with the other in the file."
    ]
