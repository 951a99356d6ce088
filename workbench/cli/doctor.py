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
    "jupyter-scatter plotly"
)


def examine() -> dict[str, str]:
    """Return the lines of the report, as a text for each label."""
    memory = limits.memory()
    home_folder = home.locate()
    nearest_existing = next(folder for folder in (home_folder, *home_folder.parents) if folder.exists())
    limit_note = " (a container's limit)" if memory.total < psutil.virtual_memory().total else ""
    findings = {
        "System": f"{platform.system()} {platform.release()}, {platform.machine()}",
        "Python": f"{platform.python_version()} at {sys.executable}",
        "Processors": f"{counted(limits.cpus(), 'thread')} for a run, of {psutil.cpu_count()} on the machine",
        "Memory": f"{show_bytes(memory.available)} available of {show_bytes(memory.total)}{limit_note}",
        "Memory cap": f"{show_bytes(admission.room_for_a_run(home_folder))} for a run that is alone",
        "Home": str(home_folder),
        "Disk": f"{show_bytes(shutil.disk_usage(nearest_existing).free)} free there",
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
