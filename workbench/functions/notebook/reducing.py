"""The pickler on which parcels and fingerprints build. It never fails on an object: one that cannot travel is Lost."""

import io
import itertools
import pickle
import sys
from collections.abc import Callable
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from workbench.functions.notebook import arrays, code
from workbench.functions.notebook.arrays import Reduced
from workbench.jobs.own_code import is_own_module
from workbench.jobs.pickling import is_file, is_optimizer_that_drops_attributes, reduce_whole_optimizer
from workbench.jobs.pickling_errors import NATIVE
from workbench.store.files import Json


class Reducer(cloudpickle.Pickler):
    """`namespace` holds the notebook's variables in this process."""

    def __init__(self, file: Any, namespace: Json) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.namespace = namespace
        self._singletons = code.singletons()

    def reducer_override(self, value: Any) -> Any:
        try:
            return self.reduce(value)
        except MemoryError:
            raise
        except Exception:
            return self.lose(value)

    def lose(self, value: Any) -> Reduced:
        return code.Lost, (code.describe(value),)

    def reduce(self, value: Any) -> Any:
        """Return what `__reduce__` would, or NotImplemented for what pickle finds by name. Otherwise raise."""
        if id(value) in self._singletons:
            return code.find, (self._singletons[id(value)],)
        if own_reducer := self._own_reducer(value):
            return own_reducer(value)
        if isinstance(value, type | FunctionType):
            return super().reducer_override(value)
        if path := code.import_path(value):
            return code.find, (path,)
        if is_file(value) and value.closed:
            return code.closed_file, (getattr(value, "name", None),)
        if isinstance(value, (*NATIVE, io.TextIOWrapper)):
            raise TypeError("it is a handle that means nothing in another process")

        reducer = self.dispatch_table.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        if isinstance(reduced, str):
            if getattr(value, "__module__", None) == "__main__":
                raise TypeError("only the notebook has it")
            return reduced
        make, arguments, state, items, pairs, setter = (*reduced, None, None, None, None)[:6]
        if state is not None and state is getattr(value, "__dict__", None):
            state = dict(vars(value))  # what arrives is not the object's own dict, so it must be no twin of this
        if make is getattr:  # a bound method, whose object may be Lost
            make = code.attribute_of
        if type(value) is type(iter([])) and state is not None:
            setter = code.set_position
        if not setter and hasattr(type(value), "__getattr__"):
            setter = code.set_state  # pickle would ask the empty object for `__setstate__`, and `__getattr__` may fail
        return make, arguments, state, items, pairs, setter

    def _own_reducer(self, value: Any) -> Callable[[Any], Reduced] | None:
        kind = type(value)
        if arrays.is_plain_array(value):
            return arrays.reduce_array
        if arrays.is_plain_tensor(value):
            return arrays.reduce_tensor
        if code.is_parametrized(value):
            return code.reduce_parametrized
        if is_optimizer_that_drops_attributes(value):
            return reduce_whole_optimizer
        if self.is_notebook_function(value):
            return code.reduce_function
        if kind is itertools.cycle:
            return code.reduce_cycle
        if kind is code.CACHED_FUNCTION and value.__module__ == "__main__":
            return code.reduce_cached_function
        if kind is ModuleType and is_own_module(value) and sys.modules.get(value.__name__) is value:
            return code.reduce_own_module
        return {CodeType: code.reduce_code, CellType: code.reduce_closure_cell}.get(kind)  # type: ignore[return-value]

    def is_notebook_function(self, value: Any) -> bool:
        return type(value) is FunctionType and value.__globals__ is self.namespace
