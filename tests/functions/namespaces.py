"""Describe a notebook's variables as JSON, with which of their parts are one object or share their memory."""

import collections
import io
import types

import numpy as np
import pandas as pd
import torch

# Counters and caches that differ between two equal runs, or that a library leaves out of its pickles.
UNSTABLE = {"_opt_called", "step", "_trainer", "_zero_grad_profile_name", "_warned_capturable_if_run_uncaptured"}


def describe(namespace, hidden):
    walker = Walker()
    names = sorted(name for name in namespace if name not in hidden and not name.startswith("_"))
    return {name: walker.walk(namespace[name]) for name in names}


class Walker:
    def __init__(self):
        self.seen = {}  # by id: its number, and the object, so that the id is not used again
        self.arrays = []

    def walk(self, value):
        if isinstance(value, float | np.floating):
            return [type(value).__name__, float(value)]
        if value is None or isinstance(value, bool | int | complex | str | bytes | range | np.generic):
            return repr(value)
        if isinstance(value, types.ModuleType | types.FunctionType | types.BuiltinFunctionType | type):
            return value.__name__
        if isinstance(value, tuple | frozenset):
            return [type(value).__name__, *map(self.walk, value)]
        if isinstance(value, torch.device | torch.dtype | np.dtype):
            return str(value)
        if id(value) in self.seen:
            return f"the same as object {self.seen[id(value)][0]}"
        self.seen[id(value)] = len(self.seen), value
        return [type(value).__name__, self.content(value)]

    def content(self, value):
        if isinstance(value, torch.Tensor):
            is_trained = value.is_leaf and value.requires_grad
            numbers = value.detach().float().numpy() if value.dtype == torch.bfloat16 else value.detach().numpy()
            return [self.array(numbers), is_trained, self.walk(value.grad) if is_trained else None]
        if isinstance(value, np.ndarray):
            return self.array(value)
        if isinstance(value, pd.DataFrame | pd.Series | pd.Index):
            return pd.DataFrame(value).to_csv() + str(pd.DataFrame(value).dtypes)
        if isinstance(value, dict):
            return [[self.walk(key), self.walk(item)] for key, item in value.items()]
        if isinstance(value, list | collections.deque):
            return [self.walk(item) for item in value]
        if isinstance(value, set):
            return sorted(map(repr, value))
        if isinstance(value, io.IOBase):
            return value.closed
        if isinstance(value, torch.optim.Optimizer):
            return self.walk((value.state, value.param_groups))
        is_followed = type(value).__module__.startswith(
            ("__main__", "torch.nn", "torch.optim", "torch.utils", "argparse")
        )
        if is_followed or isinstance(value, types.SimpleNamespace):
            return {name: self.walk(part) for name, part in sorted(vars(value).items()) if name not in UNSTABLE}
        return None  # the notebook checks such an object by using it

    def array(self, array):
        sharing = [number for number, other in enumerate(self.arrays) if np.may_share_memory(array, other)]
        self.arrays.append(array)
        first = array.ravel()[:200].tolist()
        return [str(array.dtype), array.shape, first if array.dtype.kind == "f" else repr(first), sharing]
