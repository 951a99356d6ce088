"""Small stored things of every kind, with the right answers about them, for the damage test to spoil."""

import os
import shutil
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import workbench as wb
from subjects import read_data, spec_of
from support import FOREVER, saved_epoch, until

WAYS = {
    "deleted": None,
    "emptied": lambda content: b"",
    "halved": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: bytes(len(content)),
}


def damage(path, way):
    """By a new file, since the old one may be linked from a pristine copy."""
    content = path.read_bytes()
    path.unlink()
    if change := WAYS.get(way, way):
        path.write_bytes(change(content))


def newest_values(run):
    """Of the latest checkpoint, read without the workbench."""
    folder = run._checkpoints.path(saved_epoch(run))
    if (folder / "vectors.npy").exists():
        return np.load(folder / "vectors.npy")
    with np.load(folder / "latest.npz") as arrays:
        return np.concatenate([array.ravel() for array in arrays.values()])


def make_run(family, state, folder):
    data = read_data(family, folder)
    if state == "stopped":
        run = wb.train(data, spec_of(family, FOREVER), name="subject", threads=1)
        until(lambda: saved_epoch(run) >= 2)
        run.stop()
    elif family == "embedding":  # two epochs that gain and one that does not, so that the best and the latest differ
        run = wb.train(data, replace(spec_of(family, 2), lr=0.3), name="subject", threads=1).wait()
        assert run.resume(epochs=3, lr=1e-12).wait().progress.best["epoch"] == 2
    else:
        run = wb.train(data, spec_of(family, 2), name="subject", threads=1).wait()
    for kind in ("pca", "vectors"):  # one frame stands for all
        for frame in sorted(run.path.glob(f"map/{kind}-*"))[:-1]:
            frame.unlink()
    return run


class Snapshot:
    """Puts a folder back as it was. By links, so that what is cached for unchanged files stays valid."""

    def __init__(self, folder):
        self._folder, self._copy = folder, folder.with_name(f"{folder.name}-pristine")
        shutil.copytree(folder, self._copy, copy_function=os.link, ignore=shutil.ignore_patterns("jobs", "queue"))

    def restore(self):
        for part in (*self._folder.glob("home/*"), *self._folder.glob("*")):
            if part.name not in ("home", "jobs", "queue"):
                shutil.rmtree(part) if part.is_dir() else part.unlink()
        shutil.copytree(self._copy, self._folder, copy_function=os.link, dirs_exist_ok=True, ignore=self._present)

    def _present(self, source, names):
        target = self._folder / Path(source).relative_to(self._copy)
        return [name for name in names if (target / name).is_file()]


@dataclass
class Case:
    file: Path
    way: str

    def attempt(self, call):
        """The call's answer, or None if it was refused in the proper way."""
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", f".*{self.file.name} is damaged")
                return call()
        except wb.WorkbenchError as error:
            assert str(self.file) in str(error) and "Restore it from a copy, or " in str(error), error
            return None


def cases_in(*folders):
    files = sorted(path for folder in folders for path in folder.rglob("*") if path.is_file())
    return [Case(file, way) for file in files for way in (WAYS if file.stat().st_size else ["deleted"])]
