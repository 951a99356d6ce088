"""What a family trains on. A handle holds a path, so it is light and can be sent to a worker."""

import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from workbench.data import calls
from workbench.data.importing import Import
from workbench.data.layout import STORED_WARNINGS, DataFolder
from workbench.display import Displayable
from workbench.errors import InputError, suggest
from workbench.io import sources
from workbench.jobs.job import Job
from workbench.jobs.tasks import task
from workbench.store import leases
from workbench.store.checksums import checked, find_damage
from workbench.store.files import Json, PathLike
from workbench.units import counted

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

ComputedColumn = Callable[["np.ndarray"], "np.ndarray"]  # from entity numbers to their values


class Dataset(Displayable):
    """Imported data, which a family trains on. A family of your own subclasses it, and its reader calls `create`.

    path: the folder of data that was imported before.

    >>> import numpy as np, pandas as pd
    >>> class Images(wb.Dataset): ...
    >>> data = Images.create("digits", pd.DataFrame({"digit": [7, 1]}, index=["a", "b"]), pixels=np.ones((2, 8, 8)))
    >>> Images(data.path)
    Images 'digits': 2 rows
    """

    _area = "datasets"  # the folder of the home that holds this kind of data
    _key = "dataset:Dataset"  # the key in the manifest of what only this kind of data records
    # Stored columns that its maps leave out. Data without edges may have a stored degree, which is 0 throughout.
    _unmapped_columns: tuple[str, ...] = ("degree",)

    def __init_subclass__(cls) -> None:
        cls._key = vars(cls).get("_key", f"dataset:{cls.__name__}")

    def __init__(self, path: PathLike) -> None:
        self._folder = DataFolder(Path(path).absolute())
        leases.hold(self.path, self)  # keeps `wb.clean` from removing it while it is in use

    def __setstate__(self, state: Json) -> None:
        vars(self).update(state)
        leases.hold(self.path.absolute(), self)

    @classmethod
    def create(cls, name: str, rows: "pd.DataFrame", **arrays: Any) -> Self:
        """Store data in the home, or reuse what was stored from the same content.

        name: what to call it.
        rows: a DataFrame whose index names the rows. Its columns, if any, colour the map.
        arrays: any arrays of numbers, each with one row for each name.

        >>> Images.create("one", pd.DataFrame(index=["a"]), pixels=np.zeros((1, 8, 8))).name
        'one'
        """
        from workbench.slicing import as_numpy

        names = rows.index.to_flat_index() if hasattr(rows, "columns") else None
        if names is None or not len(names) or names.hasnans or not names.map(str).is_unique:
            raise InputError("rows must be a DataFrame whose index gives each row a name of its own.")
        for key, array in arrays.items():
            if getattr(array, "shape", ())[:1] != (len(rows),):
                raise InputError(f"{key}= must be an array with one row for each of the {len(rows):,} names.")
        with task("The import") as job:
            named = rows.set_axis(names.map(str).rename("__name"))
            files = {"": [sources.gather_one(named, "row names", job.folder.inputs)]}
            for key, array in arrays.items():
                files[key] = [sources.gather_matrix(as_numpy(array), key, job.folder.inputs)]
            options = {"name": str(name), "key": cls._key}
            return cls._imported(job, Import("import_arrays", calls.import_arrays, files, options))

    def array(self, name: str) -> "np.ndarray":
        """Read one of its arrays into memory.

        name: the keyword that it had in `create`.

        >>> data.array("pixels").shape
        (2, 8, 8)
        """
        import numpy as np

        names = self._facts.get("arrays", [])
        if name not in names:
            raise InputError(f"This data has no array {name!r}. {suggest(name, names)}")
        return np.load(checked(self.path / f"array-{name}.npy"))

    @property
    def name(self) -> str:
        """What it is called in messages, and in the names of its runs."""
        return self._folder.manifest["name"]

    @property
    def path(self) -> Path:
        """Its folder, from which its class opens it again."""
        return self._folder.path

    @property
    def notes(self) -> list[str]:
        """What is worth knowing about it before training, in sentences. The reader's warnings come first."""
        return [*self._warnings, *self._folder.manifest["report"]["notes"]]

    def __repr__(self) -> str:
        report = self._folder.manifest["report"]
        lines = [self._title()]
        if report["summary"]:
            lines.append(report["summary"])
        for file in report["files"][:8]:
            lines.append(f"{file['label']}: {'; '.join([file['form'], *file['notes']])}")
        return "\n  ".join([*lines, *self.notes])

    def _title(self) -> str:
        """Return the first line of its repr."""
        return f"{type(self).__name__} {self.name!r}: {counted(self._folder.num_entities, 'row')}"

    @property
    def _warnings(self) -> list[str]:
        return self._folder.manifest["report"][STORED_WARNINGS]

    @property
    def _facts(self) -> Json:
        """The part of the manifest that only this kind of data has. It is empty if the folder holds another kind."""
        return self._folder.manifest.get(self._key, {})

    def _files(self) -> list[str]:
        """List the files that its folder must have, for folders in which no checksums list them."""
        return [path.name for path in (self._folder.entities_file, self._folder.sample_file, self._folder.sample_table)]

    def _find_damage(self) -> Path | None:
        return find_damage(self._folder.manifest_file) or find_damage(self.path, self._files())

    @classmethod
    def _is_in(cls, path: Path) -> bool:
        """Return whether a folder holds this kind of data."""
        return bool(cls(path)._facts)

    @classmethod
    def _computed_map_columns(cls, path: Path, settings: Mapping[str, Any]) -> dict[str, ComputedColumn]:
        """Return, by name, the columns that a map adds for the data in `path` when it is trained with `settings`."""
        return {}

    def _color_by_name(self, name: str) -> "pd.Series | None":
        """Return values by entity number for a `color=` that names no column, such as a gene, or None."""
        return None

    @classmethod
    def _imported(cls, job: Job, order: Import[Any]) -> Self:
        """Run an import, raise its warnings in the user's cell, and return the handle of its data."""
        data = cls(order.run(job, cls._area, lambda path: cls(path)._find_damage()))
        for text in data._warnings:
            warnings.warn(text, stacklevel=3)
        return data
