"""Read imported data. Names are in `named`, which training does without."""

from functools import cached_property

import numpy as np

from workbench.data.layout import DataFolder
from workbench.store.checksums import checked


class StoredData(DataFolder):
    def types_of(self, entities: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.starts, entities, side="right") - 1

    @cached_property
    def sample(self) -> np.ndarray:
        """The entities on live maps."""
        return np.load(checked(self.sample_file))
