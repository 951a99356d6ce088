"""Which of a source's arrays has the vectors."""

from collections.abc import Mapping

from workbench.errors import InputError
from workbench.io.questions import Offer, Question


def choose_key(label: str, key: object, shapes: Mapping[str, tuple[int, ...]]) -> str:
    """The one that was asked for, or the only one with rows and columns."""
    tables = {name: shape for name, shape in shapes.items() if len(shape) == 2}
    if isinstance(key, str) and key in shapes:
        return key
    if not tables:
        raise InputError(f"{label} has no array with a row of numbers for each vector.")
    if key is None and len(tables) == 1:
        return next(iter(tables))
    widest = sorted(tables.items(), key=lambda item: -item[1][1])[:12]
    offers = [Offer(f"{rows:,} vectors of {dim:,} numbers", {"key": name}) for name, (rows, dim) in widest]
    problem = "has several arrays that could be the vectors" if key is None else f"has no {key!r}"
    raise Question(f"{label} {problem}.", offers)
