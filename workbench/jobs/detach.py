"""Start a command that outlives its caller, print its pid, and exit.

    python detach.py LOG COMMAND...

A child survives a kernel's interrupt, restart and shutdown only in a session of its own and with its output
sent to a file. On Windows ipykernel ends all of its descendants, so the chain of parents is cut too, by
this launcher's exit. It runs without site-packages: standard library only.
"""

import subprocess
import sys
from pathlib import Path
from typing import Any

CREATE_NEW_PROCESS_GROUP = 0x00000200
CREATE_BREAKAWAY_FROM_JOB = 0x01000000
CREATE_NO_WINDOW = 0x08000000


def ways_to_detach(platform: str) -> list[dict[str, Any]]:
    """Arguments for Popen, best first. A Windows job object may forbid breaking away from it."""
    if platform != "win32":
        return [{"start_new_session": True}]
    flags = CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW
    return [{"creationflags": flags | CREATE_BREAKAWAY_FROM_JOB}, {"creationflags": flags}]


def start(command: list[str], log: Path, platform: str) -> int:
    *preferred, last = ways_to_detach(platform)
    with log.open("ab") as output:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        for options in preferred:
            try:
                return subprocess.Popen(command, **streams, **options).pid
            except PermissionError:
                continue
        return subprocess.Popen(command, **streams, **last).pid


if __name__ == "__main__":
    print(start(sys.argv[2:], Path(sys.argv[1]), sys.platform))
