"""Recognise a value of a library without importing the library."""

import sys


def is_instance(value: object, module: str, *class_names: str) -> bool:
    """As `isinstance`, for classes of a module that is given by name. Whoever has such a value has imported it.

    The module may lack its classes yet, while another thread imports it.
    """
    return any(isinstance(value, getattr(sys.modules.get(module), name, ())) for name in class_names)


def is_sparse(value: object) -> bool:
    """Return whether this is one of SciPy's sparse arrays or matrices."""
    return is_instance(value, "scipy.sparse", "sparray", "spmatrix")
