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

CACHED_SECONDS, LISTED_SECONDS = 90, 3  # NFS trusts a failed lookup for up to a minute; a listing is fresh sooner


def claim(attempt: Attempt) -> bool:
    """False if another has claimed it, if it was deleted, or if this host cannot reach it, which is then recorded."""
    started = time.monotonic()
    while (waited := time.monotonic() - started) < CACHED_SECONDS:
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
    """Listing a folder also makes an NFS client forget its failed lookups there."""
    for path in (attempt.job.path, attempt.path.parent, attempt.path):
        with suppress(OSError):
            if path not in path.parent.iterdir():
                return False
    return True


def launch(attempt: Attempt) -> None:
    supervisor = [sys.executable, "-P", "-m", "workbench.jobs.supervisor", str(attempt.path)]
    launcher = [sys.executable, "-I", "-S", detach.__file__, str(attempt.supervisor_log)]
    with replacing(attempt.launch) as partial, partial.open("wb", buffering=0) as record:
        record.write(b"{")  # takes its room now, since on a nearly full disk the supervisor would take the last
        done = subprocess.run([*launcher, *supervisor], stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode:
            raise WorkbenchError(f"Could not start a supervisor:\n{done.stderr}")
        record.seek(0)
        record.write(json.dumps({**processes.identify(int(done.stdout)), "folder": str(attempt.path)}).encode())
