"""The sentence that says how a graph was read."""

import re
from itertools import chain

import numpy as np

from workbench.data.layout import DEFAULT_TYPE
from workbench.graphs.worker.builder import GraphParts
from workbench.graphs.worker.readers.bipartite import nouns_of
from workbench.units import counted

MOST_TYPES_NAMED = 4


def summary(parts: GraphParts, edges: int, titles: dict[str, str]) -> str:
    """As in "1,878 users → 4,476 artists, weighted by plays, in 52,668 edges."."""
    directed, sizes = parts.facts["directed"], list(map(sum, parts.partitioning.sizes))
    types = [_counted(size, name) for size, name in zip(sizes, parts.type_names, strict=True)]
    pairs = {(relation["head"], relation["tail"]) for relation in parts.relations}
    head, tail = min(pairs)
    sides = [types[head], types[tail]] if len(pairs) == 1 and len(types) == 2 and head != tail else []
    if has_two_sides := bool(sides := sides or _titled_sides(parts, titles)):
        things = f" {'→' if directed else '↔'} ".join(sides)
    elif len(types) > MOST_TYPES_NAMED:
        things = f"{_counted(sum(sizes), DEFAULT_TYPE)} of {len(types):,} types"
    else:
        things = " and ".join(filter(None, [", ".join(types[:-1]), types[-1]]))
    weight_title = titles.get("weight", "")
    is_titled = weight_title and weight_title.lower() != "weight" and not weight_title.isdigit()
    weights = f", weighted{f' by {weight_title}' if is_titled else ''}" if parts.weighted else ""
    kind = "edge" if has_two_sides and directed else "directed edge" if directed else "undirected edge"
    relations = f" of {len(parts.relations):,} relations" if len(parts.relations) > 1 else ""
    return f"{things}{weights}, in {counted(edges, kind)}{relations}."


def _titled_sides(parts: GraphParts, titles: dict[str, str]) -> list[str]:
    """If the header calls the ends two things, and no entity is at both."""
    nouns = nouns_of(titles.get("head", ""), titles.get("tail", ""))
    if not nouns or len(parts.type_names) > 1 or any(re.search(r"\d", noun) or len(noun) < 3 for noun in nouns):
        return []
    is_end = np.zeros((2, len(parts.names)), bool)
    for edges in chain.from_iterable(source() for source in parts.splits.values()):
        is_end[0, edges.head] = is_end[1, edges.tail] = True
    return [] if is_end.all(0).any() else list(map(_counted, is_end.sum(1).tolist(), nouns))


def _counted(count: int, noun: str) -> str:
    if noun in ("left", "right"):
        noun += " node"
    plural = noun if noun.endswith("s") else re.sub(r"(?<=[^aeiou])y$", "ie", re.sub("(x|[cs]h)$", r"\1e", noun)) + "s"
    return counted(count, noun, plural)
