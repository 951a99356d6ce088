"""The error for a stored file that cannot be trusted. Its remedy follows from where the file lies."""

import re
from pathlib import Path

from workbench.errors import Damaged, handle_of
from workbench.store import areas

READ_AGAIN = "read the data again with the same call, which repairs this import for all its runs"
REMEDY_BY_AREA = {
    **dict.fromkeys([*areas.IMPORTS, areas.VECTORS], READ_AGAIN),
    areas.CONVERTED_MODELS: "open the other tool's checkpoint again, which repairs this conversion",
    areas.CACHE: "make the same call again, which computes it anew",
}


def damaged(path: Path, more: str = "", *, resumable: bool = True) -> Damaged:
    """Return the error to raise for this file. `more` is appended to its message."""
    remedy = _remedy(path) if resumable else "start a new run"
    message = f"{path} is damaged, missing or cut short. Restore it from a copy, or {remedy}.{more}"
    return Damaged(message, cause="damaged")


def _remedy(path: Path) -> str:
    for folder in path.parents:
        if folder.parent.name in REMEDY_BY_AREA and re.fullmatch(rf"(\w+-)?{areas.KEY_PATTERN}", folder.name):
            return REMEDY_BY_AREA[folder.parent.name]
        if folder.parent.name == areas.RUNS and re.match(r"\d{8}-\d{6}-", folder.name):
            return _remedy_in_run(folder, path.relative_to(folder).parts)
    return "export the model again from its run, under a new name"


def _remedy_in_run(run: Path, parts: tuple[str, ...]) -> str:
    """Return the remedy for a run's file. `parts` are those of its path within the run's folder."""
    resume = f"call {handle_of(run.name)}.resume()"
    if parts[0] == "result" or parts[0].endswith(".h5"):
        return f"{resume}, which makes it again"
    if parts[-1] == "status.json":
        return f"{resume} to carry on"
    if parts[0] == "checkpoints" and any(other.name != parts[1] for other in run.glob("checkpoints/epoch-*/")):
        return f"{resume}, which goes on from another checkpoint if that is intact"
    return "start a new run"
