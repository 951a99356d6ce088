"""What an embedding run reports about its buckets. It is sent in the `panel` and `active` fields of its progress.

A bucket is the edges from one partition to another. In JSON its key is "head partition,tail partition".
"""

from dataclasses import dataclass, field
from typing import Self

from workbench.jobs.progress import Progress
from workbench.store.files import Json


def bucket_key(bucket: tuple[int, int]) -> str:
    return f"{bucket[0]},{bucket[1]}"


def bucket_of(key: str) -> tuple[int, int]:
    head, tail = key.split(",")
    return int(head), int(tail)


@dataclass(frozen=True)
class BucketPanel:
    """An embedding's `run.progress.panel`. The trainer fills it in with a `BucketReporter`."""

    layout: Json = field(default_factory=dict)  # "buckets": the edges in each; "entities": those in each partition
    buckets: dict[str, Json] = field(default_factory=dict)  # by key, the latest "loss", "seconds" and "valid_mrr"
    swap_seconds: float = 0.0  # spent waiting for partitions
    train_seconds: float = 0.0

    @classmethod
    def of(cls, progress: Progress) -> Self:
        return cls(**{name: value for name, value in progress.panel.items() if name in cls.__dataclass_fields__})

    @property
    def swap_share(self) -> float | None:
        """The share of the time spent swapping partitions, or None before the first epoch has ended."""
        seconds = self.swap_seconds + self.train_seconds
        return self.swap_seconds / seconds if seconds else None
