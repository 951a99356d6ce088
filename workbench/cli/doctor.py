"""What `workbench doctor` reports: the limits that runs will meet here, and the versions in use."""

import platform
import shutil
import sys
from importlib import metadata
from pathlib import Path

import psutil

from workbench import extras
from workbench.jobs import admission, limits
from workbench.store import home
from workbench.units import counted, show_bytes

PACKAGES = (
    "embedding-workbench torch numba numpy scipy h5py pyarrow pandas umap-learn jupyterlab ipykernel ipywidgets "
    "jupyter-scatter bqplot"
)


def examine() -> dict[str, str]:
    memory, place = limits.memory(), home.locate()
    existing = next(folder for folder in (place, *place.parents) if folder.exists())
    limited = " (a container's limit)" if memory.total < psutil.virtual_memory().total else ""
    findings = {
        "System": f"{platform.system()} {platform.release()}, {platform.machine()}",
        "Python": f"{platform.python_version()} at {sys.executable}",
        "Processors": f"{counted(limits.cpus(), 'thread')} for a run, of {psutil.cpu_count()} on the machine",
        "Memory": f"{show_bytes(memory.available)} available of {show_bytes(memory.total)}{limited}",
        "Memory cap": f"{show_bytes(admission.room_for_a_run(place))} for a run that is alone",
        "Home": str(place),
        "Disk": f"{show_bytes(shutil.disk_usage(existing).free)} free there",
    }
    if Path("/dev/shm").is_dir():
        findings["/dev/shm"] = f"{show_bytes(shutil.disk_usage('/dev/shm').free)} free; built-in jobs use none"
    for package in PACKAGES.split():
        try:
            findings[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            findings[package] = "missing: install the workbench again to get it"
    findings["Extras"] = ", ".join(name for name in extras.MODULES if not extras.lacking(name)) or "none"
    return findings
