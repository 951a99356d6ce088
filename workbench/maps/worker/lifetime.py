"""Keep a map's job from outliving the kernel that wants it, and from slowing training."""

import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from workbench.jobs import processes
from workbench.jobs.context import this_job

NICENESS = 17  # beside a run that uses every CPU, it gets little more than their idle moments
LOCK_SECONDS = 2  # a kernel takes a map's lock for a moment, to see whether it is free


def end_with_kernel() -> None:
    """Stop this job once the process that started it is gone. Another kernel that shows the map starts its own."""
    attempt = this_job().attempt
    kernel = attempt.job.read_manifest()["creator"]

    def watch() -> None:
        while processes.find(kernel):
            time.sleep(0.5)
        with suppress(OSError):  # a job whose folder was deleted is stopped for that
            attempt.stop.touch()

    threading.Thread(target=watch, daemon=True).start()


def yield_to_training() -> None:
    """Lower this process's priority. That is permanent: only root can raise it again."""
    if sys.platform == "win32":
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
        return
    niceness = os.nice(NICENESS)
    if sys.platform == "linux":
        for thread in psutil.Process().threads():  # each has a niceness of its own
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, thread.id, niceness)
        with suppress(OSError):  # Linux divides CPU time between sessions first, so ours needs a niceness too
            Path("/proc/self/autogroup").write_text(str(NICENESS))
