"""The limit on how much larger than its file any content may be."""

from workbench.errors import InputError
from workbench.io.source import Source
from workbench.units import MB

MOST_EXPANSION = 200  # compressed input may grow by this factor, once it is past FREE_EXPANSION
FREE_EXPANSION = 32 * MB


def room_for(packed: int) -> int:
    """Return how many bytes a file of this size may expand to."""
    return max(FREE_EXPANSION, MOST_EXPANSION * packed)


def check_expansion(
    label: str, packed: int, unpacked: int, remedy: str = "unpack it yourself and give what it holds"
) -> None:
    if unpacked > room_for(packed):
        raise InputError(
            f"{label} unpacks to more than {MOST_EXPANSION} times its size, which is the limit. "
            f"If that is as it should be, {remedy}."
        )


def check_declared(source: Source, num_bytes: int, what: str) -> None:
    """Refuse a size that the file merely declares, before it is allocated. `what` is such as "2,000 nodes"."""
    if num_bytes > room_for(source["size"]):
        raise InputError(
            f"{source['label']} declares {what}, which would take more than {MOST_EXPANSION} times its size. That is "
            "the limit. It may be cut short or damaged: copy or download it again."
        )
