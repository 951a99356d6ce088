"""Say when the edges of a graph's splits happened."""

from datetime import datetime, timedelta

from workbench.store.files import Json

UNIX_UNITS = (1, 1e3, 1e6, 1e9)  # in a second


def unix_unit(time: float) -> float | None:
    """Return how many units make a second, if this may be a Unix time from 1979 to 2039."""
    return next((unit for unit in UNIX_UNITS if 3e8 * unit < time < 2.2e9 * unit), None)


def period_of(manifest: Json, split: str) -> str:
    """Return a phrase such as "from 2020-03-04 to 2020-06-30", or "" if the split has no times."""
    period = manifest["splits"].get(split, {}).get("period")
    if not period:
        return ""
    if manifest["time"] != "number":
        return _between(*map(_as_date, period)) + ("" if manifest["time"] == "date" else " UTC")
    phrase = _between(*(f"{time:.0f}" if time.is_integer() else str(time) for time in period))
    if (unit := unix_unit(period[0])) and unit == unix_unit(period[1]):
        phrase += f" (as Unix times, {_between(*(_as_date(time / unit)[:10] for time in period))})"
    return phrase


def comes_after_training(manifest: Json, split: str, trained: Json) -> bool:
    """Return whether a split's copies of the training edges of the graph `trained` are later events, and no leaks.

    Within one graph, the import has seen to that. Between two, all of the split must be later than all of those edges.
    """
    if not manifest["time"] or manifest["time"] != trained["time"]:
        return False
    if manifest == trained:
        return split != "train"
    own, earlier = manifest["splits"].get(split, {}).get("period"), trained["splits"]["train"].get("period")
    return bool(own and earlier and own[0] > earlier[1])


def _between(first: str, last: str) -> str:
    return f"at {first}" if first == last else f"from {first} to {last}"


def _as_date(seconds: float) -> str:
    return str(datetime(1970, 1, 1) + timedelta(seconds=seconds)).removesuffix(" 00:00:00")
