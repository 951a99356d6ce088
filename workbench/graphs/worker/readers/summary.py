"""The sentence that says how a graph was read."""

import re

from workbench.data.layout import DEFAULT_TYPE
from workbench.graphs.worker.builder import GraphParts
from workbench.units import counted

MOST_TYPES_NAMED = 4


def summary(parts: GraphParts, num_edges: int, column_names: dict[str, str]) -> str:
    """Return a sentence such as "1,878 users → 4,476 artists, weighted by plays, in 52,668 edges."."""
    directed, sizes = parts.facts["directed"], list(map(sum, parts.partitioning.sizes))
    types = [_counted(size, name) for size, name in zip(sizes, parts.type_names, strict=True)]
    pairs = {(relation["head"], relation["tail"]) for relation in parts.relations}
    head, tail = min(pairs)
    kind = "directed edge" if directed else "undirected edge"
    if len(pairs) == 1 and len(types) == 2 and head != tail:
        entities = f"{types[head]} {'→' if directed else '↔'} {types[tail]}"
        kind = "edge" if directed else kind
    elif len(types) > MOST_TYPES_NAMED:
        entities = f"{_counted(sum(sizes), DEFAULT_TYPE)} of {len(types):,} types"
    else:
        entities = " and ".join(filter(None, [", ".join(types[:-1]), types[-1]]))
    weights = ", weighted" if parts.weighted else ""
    if weights and not re.fullmatch(r"|weight|(column )?\d+", column_names.get("weight", ""), re.IGNORECASE):
        weights += f" by {column_names['weight']}"
    relations = f" of {len(parts.relations):,} relations" if len(parts.relations) > 1 else ""
    return f"{entities}{weights}, in {counted(num_edges, kind)}{relations}."


def _counted(count: int, noun: str) -> str:
    if noun in ("left", "right"):
        noun += " node"
    plural = noun if noun.endswith("s") else re.sub(r"(?<=[^aeiou])y$", "ie", re.sub("(x|[cs]h)$", r"\1e", noun)) + "s"
    return counted(count, noun, plural)
