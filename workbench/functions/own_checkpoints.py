"""The folder that `wb.checkpoint_dir` gives outside a worker: one for each execution of a cell, or each plain process.

These folders lie in the home. One is removed when its process exits, and only if it is empty.
"""

import atexit
import secrets
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from workbench.store import areas, home


def current() -> Path:
    """Return the folder of this execution of a cell, or of this process. It may not exist yet."""
    ipython = sys.modules.get("IPython")
    if shell := ipython.get_ipython() if ipython else None:
        _renew_for_each_cell(shell)
    return _folder_in(home.area(areas.CHECKPOINTS))


@cache
def _folder_in(area: Path) -> Path:
    folder = area / f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
    atexit.register(_remove_if_empty, folder)
    return folder


@cache
def _renew_for_each_cell(shell: Any) -> None:
    shell.events.register("pre_run_cell", lambda _: _folder_in.cache_clear())


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
