"""Start a command that outlives its caller, print its pid, and exit.

    python detach.py LOG COMMAND...

A child survives a kernel's interrupt, restart and shutdown only in a session of its own and with its output
sent to a file. On Windows ipykernel ends all of its descendants, so the chain of parents is cut too, by
this launcher's exit. It runs without site-packages: standard library only.
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

CREATE_NEW_PROCESS_GROUP = 0x00000200
CREATE_BREAKAWAY_FROM_JOB = 0x01000000
CREATE_NO_WINDOW = 0x08000000


def ways_to_detach(platform: str) -> list[dict[str, Any]]:
    """Return sets of arguments for Popen, best first. A Windows job object may forbid breaking away from it."""
    if platform != "win32":
        return [{"start_new_session": True}]
    flags = CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW
    return [{"creationflags": flags | CREATE_BREAKAWAY_FROM_JOB}, {"creationflags": flags}]


def without_redirector(command: list[str], platform: str) -> tuple[list[str], dict[str, str]]:
    """Return the command to run, and the environment variables that it needs.

    On Windows a venv's python.exe only starts the real one as a child, so the real one is named directly.
    """
    real = getattr(sys, "_base_executable", sys.executable)
    if platform != "win32" or command[0] != sys.executable or real == sys.executable:
        return command, {}
    return [real, *command[1:]], {"__PYVENV_LAUNCHER__": sys.executable}


def start(command: list[str], log: Path, platform: str) -> int:
    """Start the command detached, with its output appended to `log`, and return its pid."""
    *preferred, last = ways_to_detach(platform)
    command, variables = without_redirector(command, platform)
    with log.open("ab") as output:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        streams["env"] = os.environ | variables
        for options in preferred:
            try:
                return subprocess.Popen(command, **streams, **options).pid
            except PermissionError:
                continue
        return subprocess.Popen(command, **streams, **last).pid


if __name__ == "__main__":
    print(start(sys.argv[2:], Path(sys.argv[1]), sys.platform))
