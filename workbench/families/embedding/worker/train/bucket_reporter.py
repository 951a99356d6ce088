"""Report an embedding's buckets to its dashboard. The views read the result as a `BucketPanel`.

A bucket is the edges from one partition of the entities to another.
"""

from workbench.families.embedding.panel import BucketPanel
from workbench.models.worker.training import Training
from workbench.store.files import Json


class BucketReporter:
    def __init__(self, training: Training) -> None:
        self._training = training

    def layout(self, edges_by_bucket: list[list[int]], entities_by_partition: list[int]) -> None:
        """Report how the graph is partitioned. If that has changed since an earlier attempt, drop the statistics.

        `edges_by_bucket` is the number of edges, by head partition and then tail partition.
        """
        layout = {"buckets": edges_by_bucket, "entities": entities_by_partition}
        if layout != BucketPanel.of(self._training.progress).layout:
            self._training.update_panel(put={"layout": layout, "buckets": {}})

    def statistics(self, by_bucket: dict[str, Json]) -> None:
        """Update the given statistics, and keep all others. A bucket's key is "head partition,tail partition"."""
        self._training.update_panel(merge={"buckets": by_bucket})

    def add_time(self, *, swap: float, train: float) -> None:
        """Add to the run's seconds of waiting for partitions (`swap`) and of training."""
        self._training.update_panel(add={"swap_seconds": swap, "train_seconds": train})

    def active(self, held: dict[str, str], resident: list[int]) -> None:
        """Report the buckets in training, each with its Dask worker or "", and the partitions that are in memory."""
        self._training.set_active(held=held, resident=resident)
