"""Say what a run was started from: its code and arguments, the installed packages and the git commit.

The environment's variables are never among it, since they hold keys and passwords, and other secrets are hidden.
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
SHORTEST_SECRET = 8


def describe(form: str, source: str, arguments: Json, place: Path | None = None) -> Json:
    """`form` is "function", "cell", "script" or "spec". `place` is the code's folder, if not the working one."""
    code = {"form": form, "source": source, "arguments": arguments}
    return Redactor(secrets_in_origin(code)).origin(code) | {"packages": packages(), **commit(place)}


def packages() -> dict[str, str]:
    """Versions, from the names of their folders. Opening each package's metadata would delay every start."""
    found = {"python": platform.python_version()}
    for entry in sys.path:
        with suppress(OSError):
            for name in sorted(os.listdir(entry or ".")):  # noqa: PTH208
                if name.endswith(".dist-info"):
                    package, _, version = name.removesuffix(".dist-info").partition("-")
                    found.setdefault(package.lower().replace("_", "-"), version)
    return found


def commit(place: Path | None) -> Json:
    """`modified` says whether tracked files differ from the commit."""
    found: Json = {"commit": None, "modified": None}

    def git(*words: str) -> bytes:
        command, nothing = ["git", "--no-optional-locks", *words], subprocess.DEVNULL
        return subprocess.check_output(command, cwd=place, stdin=nothing, stderr=nothing, timeout=GIT_SECONDS)

    with suppress(OSError, subprocess.SubprocessError):
        found["commit"] = git("rev-parse", "HEAD").decode().strip()
        found["modified"] = bool(git("status", "--porcelain", "--untracked-files=no"))
    return found


def is_from_environment(value: object) -> bool:
    """Whether a value is the environment, a copy of it, or the text of one of its variables."""
    if isinstance(value, str):
        return len(value) >= SHORTEST_SECRET and value in os.environ.values()
    if isinstance(value, dict):
        return "PATH" in value and isinstance(value["PATH"], str) and value["PATH"] == os.environ.get("PATH")
    return isinstance(value, type(os.environ))
