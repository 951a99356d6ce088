"""An autoencoder over the rows of a table. This half loads in the kernel, so it imports nothing heavy."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import workbench as wb

if TYPE_CHECKING:
    import pandas as pd


class Table(wb.Dataset):
    """Named rows of numbers."""


def read_table(frame: "pd.DataFrame", name: str = "table") -> Table:
    """The index names the rows. Columns of numbers are encoded, and the others colour the map."""
    numbers = frame.select_dtypes("number")
    if len(frame) < 10 or numbers.empty or not (numbers.abs() < float("inf")).fillna(False).all(axis=None):
        raise wb.InputError("The table needs 10 rows or more, and columns of finite numbers. Fill in or drop any gaps.")
    return Table.create(name, frame.drop(columns=numbers.columns), values=numbers.to_numpy("float32"))


@dataclass(frozen=True, repr=False)
class Autoencoder(wb.Spec[wb.Model]):
    """Settings for an autoencoder."""

    dim: int = wb.Spec.setting("Dimensions of each row's code", int, default=8, least=1)
    hidden: int = wb.Spec.setting("Units in the layer on either side of the code", int, default=64, least=1)
    epochs: int = wb.Spec.setting("Passes over the rows", int, default=30, least=1)
    patience: int | None = wb.Spec.setting("Stop after so many epochs without a better valid_r2", int, least=1)
    lr: float = wb.Spec.setting("Adam's learning rate", float, default=0.005, above=True)
    seed: int | None = wb.Spec.setting("Seed of every random choice", int, "random")


FAMILY = wb.Family(
    name="autoencoder", data=Table, spec=Autoencoder, model=wb.Model, trainer="workbench_autoencoder.worker:train"
)
