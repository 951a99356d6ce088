"""The public names."""

import workbench as wb
from workbench.arrays.loading import LazyArray
from workbench.errors import Diagnosis
from workbench.models.family import installed


def public_things():
    """What `wb` offers, and the classes of what it returns."""
    names = {name: getattr(wb, name) for name in wb.__all__}
    for module in ("datasets", "widgets"):
        names |= {f"{module}.{name}": getattr(getattr(wb, module), name) for name in getattr(wb, module).__all__}
    return names | {kind.__name__: kind for kind in (*(family.model for family in installed()), LazyArray, Diagnosis)}
