"""Record what a run was started from: its code and arguments, the installed packages and the git commit.

Environment variables are never recorded, since they hold keys and passwords. Other secrets are hidden.
"""

import os
import platform
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from workbench.jobs.redaction import Redactor, secrets_in_origin
from workbench.store.files import Json

GIT_SECONDS = 3
SHORTEST_SECRET = 8  # characters; a shorter string may equal an environment variable by chance


def describe(form: str, source: str, arguments: Json, place: Path | None = None) -> Json:
    """Return a run's origin.

    `form` is "function", "cell", "script" or "spec". `place` is the code's folder, if that is not the working one.
    """
    code = {"form": form, "source": source, "arguments": arguments}
    return Redactor(secrets_in_origin(code)).origin(code) | {"packages": packages(), **commit(place)}


def packages() -> dict[str, str]:
    """Return each package's version, from its folder's name. Opening their metadata would delay every start."""
    versions = {"python": platform.python_version()}
    for entry in sys.path:
        with suppress(OSError):
            for name in sorted(os.listdir(entry or ".")):  # noqa: PTH208
                if name.endswith(".dist-info"):
                    package, _, version = name.removesuffix(".dist-info").partition("-")
                    versions.setdefault(package.lower().replace("_", "-"), version)
    return versions


def commit(place: Path | None) -> Json:
    """Return the git `commit` of a folder, and whether tracked files are `modified`. Each is None if unknown."""
    state: Json = {"commit": None, "modified": None}
    with suppress(OSError, subprocess.SubprocessError):
        state["commit"] = _git(place, "rev-parse", "HEAD").decode().strip()
        state["modified"] = bool(_git(place, "status", "--porcelain", "--untracked-files=no"))
    return state


def _git(folder: Path | None, *arguments: str) -> bytes:
    command = ["git", "--no-optional-locks", *arguments]
    return subprocess.check_output(
        command, cwd=folder, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=GIT_SECONDS
    )


def is_from_environment(value: object) -> bool:
    """Return whether a value is the environment, a copy of it, or the text of one of its variables."""
    if isinstance(value, str):
        return len(value) >= SHORTEST_SECRET and value in os.environ.values()
    if isinstance(value, dict):
        return "PATH" in value and isinstance(value["PATH"], str) and value["PATH"] == os.environ.get("PATH")
    return isinstance(value, type(os.environ))
