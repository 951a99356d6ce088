"""The runs that older releases stored still show their grid of buckets."""

import shutil

import numpy as np
import pytest

import workbench as wb
from support import ROOT
from workbench.families.embedding.views.grid import Grid


@pytest.mark.parametrize(
    "archive", sorted((ROOT / "tests" / "stored").glob("format-*.zip")), ids=lambda path: path.stem
)
def test_a_stored_run_has_the_edges_loss_and_time_of_its_buckets(archive, home):
    shutil.unpack_archive(archive, home.parent)
    grid = Grid.of_run(wb.attach("embedding"))
    assert grid.counts.any() and grid.swap_share is not None
    for measure in ("loss", "seconds"):
        assert np.isfinite(grid.values(measure)[grid.counts > 0]).all()
