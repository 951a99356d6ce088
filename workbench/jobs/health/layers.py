"""Read what the worker has sampled of each layer. Each line of an attempt's file is a sample, with lists as columns."""

from typing import TYPE_CHECKING

from workbench.jobs.events import read_events
from workbench.jobs.folder import JobFolder
from workbench.store.files import Json

if TYPE_CHECKING:
    import pandas as pd

MEASURES = ("gradient_norm", "update_ratio", "dead_share")


def samples(folder: JobFolder) -> list[Json]:
    """Return the samples of all attempts. An attempt's steps are counted on from the last sample before it."""
    found: list[Json] = []
    for attempt in folder.attempts():
        earlier_steps = found[-1]["step"] if found else 0
        for events, _ in read_events(attempt.layers):
            found += [event | {"step": event["step"] + earlier_steps} for event in events if _is_whole(event)]
    return found


def _is_whole(sample: Json) -> bool:
    columns = [sample.get(name) for name in ("layer", *MEASURES)]
    has_columns = all(isinstance(column, list) and len(column) == len(sample["layer"]) for column in columns)
    return has_columns and isinstance(sample.get("step"), int) and "seconds" in sample


def table(folder: JobFolder) -> "pd.DataFrame":
    """Return a row for each layer of each sample. What was not measured is NaN."""
    import pandas as pd

    rows = [
        (sample["step"], sample["seconds"], *values)
        for sample in samples(folder)
        for values in zip(*(sample[name] for name in ("layer", *MEASURES)), strict=True)
    ]
    types = {"step": int, "seconds": float, "layer": object} | dict.fromkeys(MEASURES, float)
    return pd.DataFrame(rows, columns=list(types)).astype(types)
