"""What shows only once all edges have been read: a first row that is no edge, twin spellings, types and units."""

from collections import Counter
from itertools import chain

import numpy as np
import pyarrow.compute as pc

from workbench.errors import InputError
from workbench.graphs.periods import unix_unit
from workbench.graphs.worker.readers import bipartite, column_names, offers
from workbench.graphs.worker.readers.columns import ENOUGH_ROWS
from workbench.graphs.worker.readers.edge_lists import TYPE_DIGITS, EdgeListReader
from workbench.io.questions import Offer, Question
from workbench.io.worker.joins import are_among, plain_spelling
from workbench.io.worker.numbers import without_point_zero
from workbench.units import counted


def check_first_row(reader: EdgeListReader) -> None:
    """Ask about a first row of numbers that may count the nodes and edges, or number the columns as pandas does."""
    table, num_rows = reader.readings[0].table, reader.files[0]["rows"]
    first = table.sample[0]
    if table.header or num_rows < ENOUGH_ROWS or not all(map(str.isdecimal, first)):
        return
    *sizes, last = map(int, first)
    uses = Counter(chain(*table.sample[1:]))
    edges_of_first = (np.count_nonzero((edges.head == 0) | (edges.tail == 0)) for edges in reader.blocks())
    if last == num_rows - 1 and sum(sizes) >= len(reader.entities.names) - 2 and not uses[first[-1]]:
        doubt = "its numbers of nodes and edges"
    elif [*sizes, last] == list(range(table.width)) and not uses["0"] and uses["1"] > 2 and sum(edges_of_first) == 1:
        doubt = "the numbers of its columns"
    else:
        return
    answers = [Offer("the first row is no edge", {"header": True}), Offer("it is an edge", {"header": False})]
    raise Question(f"{table.label} starts with what may be {doubt}.", answers, table.sample)


def check_unix_times(reader: EdgeListReader) -> None:
    """Refuse Unix times of which some are 0 or -1 for missing, or count a finer unit. Those would be out of order."""
    times = reader.spills["train"].times
    if times and reader.times.kind == "number":
        first, last = times.period()
        if first in (0, -1) and unix_unit(min(block[block > 0].min(initial=np.inf) for block in times.blocks())):
            raise InputError(
                f"Some times are {first:.0f} and the others Unix times, so those are probably missing. Fill them in, "
                "or remove their rows. If they do come before all others, make them 1."
            )
        if unix_unit(first) and unix_unit(last) not in (None, unix_unit(first)):
            raise InputError(
                f"The times run from {first:.0f} to {last:.0f}, as if they were Unix times in two units, such as "
                "seconds and milliseconds. Convert them to one unit. If they have one, subtract the first from all."
            )


def merge_spellings(reader: EdgeListReader) -> None:
    """Make one entity of names that differ only by what nobody can see, or by the ".0" that pandas gives to ids."""
    keys, reading = reader.entities.names, reader.readings[0]
    has_point = pc.ends_with(keys, ".0")
    ends = (reading.columns.get(reading.roles[end]) for end in ("head", "tail"))
    has_an_end_of_numbers = any(column.is_whole for column in ends if column)
    if has_an_end_of_numbers and 0 < has_point.true_count < len(keys):
        reader.rename(without_point_zero(keys))
        keys = reader.entities.names
    plain = plain_spelling(keys)
    is_twin = pc.not_equal(keys, plain)
    if is_twin.true_count:
        is_twin = pc.replace_with_mask(is_twin, is_twin, are_among(plain.filter(is_twin), keys))
    if not is_twin.true_count:
        return
    start = TYPE_DIGITS if reader.is_prefixed else 0
    usual, other = (names.filter(is_twin)[0].as_py()[start:] for names in (plain, keys))
    cause = "a non-breaking space" if "\xa0" in other else "other characters that look the same"
    reader.warnings.append(
        f"The edges have {counted(is_twin.true_count, 'name')} twice, such as {usual!r}, once with {cause}: "
        f"{other!a}. Both spellings were read as one entity."
    )
    reader.rename(pc.if_else(is_twin, plain, keys))


def settle_types(reader: EdgeListReader, has_node_table: bool) -> None:
    """Separate the heads from the tails if they prove to be two types, or raise a Question if they may be."""
    reading, names = reader.readings[0], reader.entities.names
    table, (head_name, tail_name) = reading.table, reading.end_names
    has_nouns = column_names.nouns_of(head_name, tail_name)
    if reader.is_prefixed or (has_node_table and head_name and not has_nouns):
        return
    numbers = bipartite.as_numbers(names)
    if numbers is None and not has_nouns:
        return
    usage = bipartite.Usage(len(names), numbers, ((edges.head, edges.tail) for edges in reader.blocks()))
    weights = reading.columns.get(reading.roles.get("weight", -1))
    possible = usage.possible_types(head_name, tail_name, weights, is_asking=False)
    if len(possible) > 1:
        problem = (
            f"In {table.label}, {counted(usage.num_shared, 'name')} may stand for one thing as a head, and "
            "for another as a tail. Say which it is with types=."
        )
        raise offers.question(table, problem, [offers.type_offer(table, reading.roles, types) for types in possible])
    if possible != [bipartite.ONE_TYPE]:
        reader.separate(possible[0], usage.counts > 0)
