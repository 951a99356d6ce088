"""Start the supervisor of an attempt on this host."""

import errno
import json
import socket
import subprocess
import sys
import time
from contextlib import suppress

from workbench.errors import WorkbenchError
from workbench.jobs import detach, processes
from workbench.jobs.folder import Attempt
from workbench.store.files import replacing, write_json

CACHED_SECONDS = 90  # how long to retry a folder that is not found: NFS caches a failed lookup for up to a minute
LISTED_SECONDS = 3  # directory listings refresh sooner: after this, a folder that is not listed counts as deleted


def claim(attempt: Attempt) -> bool:
    """Take the sole right to launch an attempt on a cluster, and return whether that worked.

    It fails if another process has claimed the attempt, if the attempt was deleted, or if this host cannot reach it.
    That last case is recorded in `attempt.unseen`.
    """
    started = time.monotonic()
    while True:
        waited = time.monotonic() - started
        if waited >= CACHED_SECONDS:
            break
        try:
            attempt.claim.mkdir()  # atomic on network file systems too
            return True
        except FileExistsError:
            return False
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ESTALE):
                raise
        if waited > LISTED_SECONDS and not _is_listed(attempt):
            return False
        time.sleep(0.2)
    message = (
        f"The Dask worker on {socket.gethostname()} could not reach {attempt.path} for {CACHED_SECONDS} s. Check that "
        "host's mount of the shared file system; on NFS, the option lookupcache=positive helps."
    )
    write_json(attempt.unseen, {"message": message})
    return False


def _is_listed(attempt: Attempt) -> bool:
    """Return whether listings show the attempt. Listing also makes an NFS client forget its failed lookups."""
    for path in (attempt.job.path, attempt.path.parent, attempt.path):
        with suppress(OSError):
            if path not in path.parent.iterdir():
                return False
    return True


def launch(attempt: Attempt) -> None:
    """Start a detached supervisor, and record which process it is in `attempt.launch`."""
    supervisor = [sys.executable, "-P", "-m", "workbench.jobs.supervisor", str(attempt.path)]
    launcher = [sys.executable, "-I", "-S", detach.__file__, str(attempt.supervisor_log)]
    with replacing(attempt.launch) as partial, partial.open("wb", buffering=0) as record:
        record.write(b"{")  # takes its disk block now, since on a nearly full disk the supervisor would take the last
        done = subprocess.run([*launcher, *supervisor], stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode:
            raise WorkbenchError(f"Could not start a supervisor:\n{done.stderr}")
        record.seek(0)
        identity = processes.identify(int(done.stdout))
        record.write(json.dumps({**identity, "folder": str(attempt.path)}).encode())
