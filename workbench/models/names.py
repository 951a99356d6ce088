"""Names of entities, as they are sent to a worker."""

from workbench.data.calls import PlainName
from workbench.errors import InputError


def plain_name(name: object) -> PlainName:
    """Return a name as text, or as [type, name]. So the number 7 stands for "7"."""
    if getattr(name, "ndim", 0) or (isinstance(name, tuple | list) and len(name) != 2):
        raise InputError(f"{name!r:.80} is not a name. Give a name, or (type, name).")
    if isinstance(name, tuple | list):
        return [str(part) for part in name]
    return str(name)
