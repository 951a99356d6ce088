"""Hand what a user gives as `features=` to a worker as files: one for all nodes, or one for each of some types."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from workbench.errors import InputError
from workbench.io import sources, staging
from workbench.io.options import SideTable
from workbench.io.source import Source


def gather_features(features: Any, inputs: Path) -> list[Source]:
    """Return one record, or one for each type, which has that type as its `entry`."""
    if features is None:
        return []
    if isinstance(features, Mapping) and not features:
        raise InputError('features= is an empty dict. Leave it out, or give some types theirs, as in {"paper": X}.')
    if isinstance(features, Mapping) and any(map(_is_dict_of_vectors, features.values())):
        raise InputError(
            "features= takes a table or a matrix for each type, and no dict. Make a table of vectors by name with "
            'pd.DataFrame.from_dict(vectors, orient="index").rename_axis("id"), or one of columns with pd.DataFrame.'
        )
    inputs.mkdir(exist_ok=True)
    if not (isinstance(features, Mapping) and any(map(_is_source, features.values()))):
        return [_gather(features, inputs)]
    files = {}
    for number, (type_, given) in enumerate(features.items()):
        if given is not None:
            source = files[str(type_)] = _gather(given, inputs / f"features-{number}")
            if "form" in source:
                source["label"] += f" of {str(type_)!r}"
    entries = {type_: (source.get("given"), source["options"]) for type_, source in files.items()}
    return [{**source, "entry": type_, "entries": entries} for type_, source in files.items()]


def _is_dict_of_vectors(value: Any) -> bool:
    """Return whether this is a dict of lists or arrays, as against one row of a table, which is a dict of numbers."""
    return isinstance(value, Mapping) and any(
        isinstance(inner, list | tuple) or getattr(inner, "ndim", 0) > 0 for inner in value.values()
    )


def _is_source(value: Any) -> bool:
    """Return whether a value of a dict is the features of a type, and not a column or a row of one table."""
    is_nested = isinstance(value, list | tuple) and bool(value) and isinstance(value[0], list | tuple)
    return (
        isinstance(value, str | os.PathLike | SideTable)
        or getattr(value, "ndim", 0) > 1
        or staging.is_table(value)
        or _is_model(value)
        or _is_run(value)
        or is_nested
    )


def _is_model(given: Any) -> bool:
    return hasattr(type(given), "neighbors") and hasattr(type(given), "export")


def _is_run(given: Any) -> bool:
    return hasattr(type(given), "resume")


def _gather(features: Any, inputs: Path) -> Source:
    if _is_run(features):
        raise InputError("features= takes a model, and this is a run. Pass its result().")
    if not _is_model(features):
        return sources.gather_matrix(features, "features", inputs)
    inputs.mkdir(exist_ok=True)
    return {**sources.describe(features.export(inputs / "features.parquet"), "the features model"), "form": "model"}
