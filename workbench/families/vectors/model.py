"""The handles that `wb.read_vectors` returns: a model of vectors that were made elsewhere, and its data."""

from typing import Any

from workbench.data.dataset import Dataset
from workbench.errors import InputError
from workbench.models.model import Model
from workbench.units import counted


class VectorRows(Dataset):
    """The names and metadata of vectors, and how they were read."""

    _area = _key = "vectors"


class VectorModel(Model):
    """Vectors from `wb.read_vectors`. Its `data` says how they were read.

    >>> wb.read_vectors([[1, 0], [0, 1], [1, 1]])
    Model 'array': 3 vectors in 2 dimensions
    """

    def evaluate(self, split: str = "test", *, data: Any = None) -> dict[str, float]:
        """Raises an error: vectors that were made elsewhere come with nothing to test them on.

        split, data: as for other models.

        >>> wb.read_vectors([[1, 0], [0, 1], [1, 1]]).evaluate()
        Traceback (most recent call last):
        workbench.errors.InputError: These vectors have no test data. To judge them by others, call compare(other).
        """
        raise InputError("These vectors have no test data. To judge them by others, call compare(other).")

    def __repr__(self) -> str:
        vectors = counted(self.data._folder.num_entities, "vector")
        return f"Model {self._name!r}: {vectors} in {counted(self.settings['dim'], 'dimension')}"
