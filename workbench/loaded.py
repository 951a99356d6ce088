"""Recognise a value of a library without importing the library."""

import sys


def is_instance(value: object, module: str, class_name: str) -> bool:
    """As `isinstance`, for a class of a module that is given by name. Whoever has such a value has imported it.

    The module may lack the class yet, while another thread imports it.
    """
    return isinstance(value, getattr(sys.modules.get(module), class_name, ()))


def is_sparse(value: object) -> bool:
    """Return whether this is one of SciPy's sparse arrays or matrices."""
    return is_instance(value, "scipy.sparse", "sparray") or is_instance(value, "scipy.sparse", "spmatrix")
