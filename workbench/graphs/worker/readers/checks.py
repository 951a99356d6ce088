"""What shows only once all edges have been read: a first row that is no edge, twin spellings, and two types."""

from collections import Counter
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.graphs.worker.readers import bipartite, column_names, offers
from workbench.graphs.worker.readers.columns import ENOUGH_ROWS, WHOLE_NUMBER
from workbench.graphs.worker.readers.edge_lists import EdgeListReader
from workbench.io.questions import Offer, Question
from workbench.io.worker.numbers import without_point_zero
from workbench.units import counted

INVISIBLE = r"[\x{200b}\x{200e}\x{200f}\x{2060}\x{feff}\x{ad}]"  # such as a zero-width space and a soft hyphen


def check_first_row(reader: EdgeListReader) -> None:
    """Ask about a first row of numbers that may count the nodes and edges, or number the columns as pandas does."""
    reading, num_rows = reader.readings[0], reader.files[0]["rows"]
    table = reading.table
    first = table.sample[0]
    if table.header or num_rows < ENOUGH_ROWS or not all(map(str.isdecimal, first)):
        return
    *sizes, last = map(int, first)
    uses = Counter(chain(*table.sample[1:]))
    if last == num_rows - 1 and sum(sizes) >= len(reader.entities.names) - 2 and not uses[first[-1]]:
        doubt = "its numbers of nodes and edges"
    elif [*sizes, last] == list(range(table.width)) and not uses["0"] and uses["1"] > 2 and _is_used_once(reader):
        doubt = "the numbers of its columns"
    else:
        return
    answers = [Offer("the first row is no edge", {"header": True}), Offer("it is an edge", {"header": False})]
    raise Question(f"{table.label} starts with what may be {doubt}.", answers, table.sample)


def _is_used_once(reader: EdgeListReader) -> bool:
    """Return whether the very first entity has no other edge."""
    return (
        sum(np.count_nonzero((edges.head == 0) | (edges.tail == 0)) for edges in reader.spills["train"].blocks()) == 1
    )


def merge_spellings(reader: EdgeListReader) -> None:
    """Make one entity of names that differ only by what nobody can see, or by the ".0" that pandas gives to ids."""
    keys = reader.entities.names
    has_point = pc.ends_with(keys, ".0")
    reading = reader.readings[0]
    ends = (reading.columns.get(reading.roles[end]) for end in ("head", "tail"))
    has_an_end_of_numbers = any(column.is_whole for column in ends if column)
    if has_an_end_of_numbers and pc.any(has_point).as_py() and not pc.all(has_point).as_py():
        reader.rename(without_point_zero(keys))
        keys = reader.entities.names
    is_odd = pc.invert(pc.string_is_ascii(keys))
    odd = keys.filter(is_odd)
    plain = pc.replace_substring_regex(pc.replace_substring_regex(odd, INVISIBLE, ""), r"\p{Zs}", " ")
    plain = pc.utf8_normalize(pc.utf8_trim(plain, " "), "NFC")
    if odd.equals(plain):
        return
    is_twin = pc.and_(pc.not_equal(odd, plain), pc.is_in(plain, keys.filter(pc.is_in(keys, plain))))
    if not pc.any(is_twin).as_py():
        return
    usual, other = (reader.name_of(names.filter(is_twin)[0].as_py()) for names in (plain, odd))
    cause = "a non-breaking space" if "\xa0" in other else "other characters that look the same"
    reader.warnings.append(
        f"The edges have {counted(pc.sum(is_twin).as_py(), 'name')} twice, such as {usual!r}, once with {cause}: "
        f"{other!a}. Both spellings were read as one entity."
    )
    reader.rename(pc.replace_with_mask(keys, is_odd, pc.if_else(is_twin, plain, odd)))


def settle_types(reader: EdgeListReader, has_node_table: bool) -> None:
    """Separate the heads from the tails if they prove to be two types, or raise a Question if they may be."""
    reading, names = reader.readings[0], reader.entities.names
    head_name, tail_name = reading.end_names
    nouns = column_names.nouns_of(head_name, tail_name)
    if reader.is_prefixed or (has_node_table and head_name and not nouns):
        return
    numbers = _as_numbers(names)
    if numbers is None and not nouns:
        return
    blocks = chain.from_iterable(spill.blocks() for spill in reader.spills.values())
    usage = bipartite.Usage.of(len(names), numbers, ((edges.head, edges.tail) for edges in blocks))
    verdict = bipartite.judge(usage, head_name, tail_name, offers.are_rated(reading.roles, reading.columns))
    if verdict == "two" and nouns:
        reader.separate(nouns)
    elif verdict != "one":
        table = reading.table
        problem = (
            f"In {table.label}, {counted(usage.num_shared, 'name')} may stand for one thing as a head, and "
            "for another as a tail. Say which it is with types=."
        )
        raise Question(problem, offers.type_offers(table, reading.roles, verdict), offers.top_rows(table))


def _as_numbers(names: pa.Array) -> np.ndarray | None:
    """Return the names as numbers, if all are whole numbers."""
    others = names.filter(pc.invert(pc.ascii_is_decimal(names)))
    if all(WHOLE_NUMBER.fullmatch(name.as_py()) for name in others):
        return names.cast(pa.float64()).to_numpy()
    return None
