"""Read imported data. Entities' names are left to the subclass NamedData, so that this needs no pyarrow."""

from functools import cached_property

import numpy as np

from workbench.data.layout import DataFolder
from workbench.store.checksums import checked


class StoredData(DataFolder):
    def types_of(self, entities: np.ndarray) -> np.ndarray:
        """Return the number of each entity's type. Entities are numbered type by type."""
        return np.searchsorted(self.starts, entities, side="right") - 1

    @cached_property
    def sample(self) -> np.ndarray:
        """The sample of entities that the map shows during training."""
        return np.load(checked(self.sample_file))
