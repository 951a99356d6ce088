"""`workbench tutorials`: copy the course, and fetch its data."""

import contextlib
from pathlib import Path

from workbench import datasets
from workbench.errors import InputError, WorkbenchError
from workbench.store import home
from workbench.store.files import PathLike, replacing, user_path

PACKAGE = Path(__file__).parents[1]
COURSE = PACKAGE / "course" if (PACKAGE / "course").is_dir() else PACKAGE.parent / "notebooks"  # installed, or a clone
DATASETS = (
    datasets.umls,
    datasets.lastfm,
    datasets.cora,
    datasets.pbmc3k,
    datasets.pbmc_batches,
    datasets.encode_peaks,
)


def copy(path: PathLike) -> tuple[Path, list[str], list[str]]:
    """Copy the course into a folder, without replacing any file.

    Return the folder, the names of the copied files, and those of the files that were there with other content.
    """
    folder = user_path(path)
    copied = []
    differing = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for source in [COURSE / "README.md", *sorted(COURSE.glob("*.ipynb"))]:
            target = folder / source.name
            if not target.exists():
                with replacing(target) as staged:
                    staged.write_bytes(source.read_bytes())
                copied.append(source.name)
            elif target.read_bytes() != source.read_bytes():
                differing.append(source.name)
    except OSError as error:
        raise InputError(f"Cannot copy the course to {folder}: {error.strerror}. Choose another folder.") from None
    return folder, copied, differing


def fetch(folder: Path) -> None:
    """Download the course's data into the home that the folder's notebooks will use. One failure stops no other."""
    failures = []
    with contextlib.chdir(folder):
        for load in DATASETS:
            try:
                load()
                print(f"{load.__name__} is ready", flush=True)
            except WorkbenchError as error:
                failures.append(f"  {load.__name__}: {error}")
        if failures:
            raise InputError("\n".join(["Some data is missing. Run this again to fetch the rest.", *failures]))
        print(f"The data is in {home.area('downloads')}")
