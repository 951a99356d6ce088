"""Reduce NumPy arrays and torch tensors to views of their memory, and rebuild them.

Stored parcels name the functions that rebuild, so those keep their names and arguments.
"""

import mmap
import sys
from importlib import import_module
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from workbench import slicing
from workbench.functions.notebook.memory import Place, Span
from workbench.jobs.pickling import has_device

Reduced = tuple[Any, ...]  # as `__reduce__` returns it


def is_plain_array(value: Any) -> bool:
    """Return whether this is an array whose bytes are all that there is to it."""
    return type(value) in (np.ndarray, np.memmap) and not value.dtype.hasobject and value.dtype.kind != "T"


def is_plain_tensor(value: Any) -> bool:
    if not slicing.is_tensor(value):
        return False
    torch = sys.modules["torch"]
    is_dense = value.layout == torch.strided and not (value.is_quantized or value.is_nested or value.is_meta)
    return type(value) in (torch.Tensor, torch.nn.Parameter) and is_dense


def reduce_array(array: np.ndarray) -> Reduced:
    address = array.ctypes.data
    layout = (array.dtype, array.shape, array.strides, array.flags.writeable)
    mapping = _file_mapping(array)
    if mapping is not None:
        mode = "r" if mapping.mode == "r" else "r+"
        file = (str(mapping.filename), mode, mapping.offset, mapping.nbytes)
        return map_array, (type(array), *file, address - mapping.ctypes.data, *layout)
    start, end = byte_bounds(array) if array.size else (address, address)
    return make_array, (Span(start, end, array), address - start, *layout)


def _file_mapping(array: Any) -> np.memmap | None:
    """Return the memmap that the array is a view of, if another process can map the same file."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    is_shared = isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap) and array.mode != "c"
    return array if is_shared and array.filename else None


def make_array(place: Place, first: int, dtype: np.dtype, shape: Any, strides: Any, writeable: bool) -> np.ndarray:
    """`first` is the offset of the first element in its span, which is not 0 if a stride is negative."""
    if 0 in shape:
        return np.empty(shape, dtype)
    array: np.ndarray = np.ndarray(shape, dtype, place.block.as_bytes(), place.offset + first, strides)
    array.flags.writeable = writeable
    return array


def map_array(kind: Any, path: str, mode: Any, offset: int, size: int, first: int, *layout: Any) -> np.ndarray:
    dtype, shape, strides, _ = layout
    return np.ndarray.__new__(kind, shape, dtype, np.memmap(path, np.uint8, mode, offset, (size,)), first, strides)


def reduce_tensor(tensor: Any) -> Reduced:
    """A tensor travels without its graph. One on a GPU travels as a copy, and goes to the same device if it can."""
    return make_tensor, (type(tensor), *tensor_data(tensor)), tensor_state(tensor), None, None, set_tensor_state


def tensor_data(tensor: Any) -> tuple[Any, ...]:
    """Return the arguments of `make_tensor` that follow the type."""
    data = tensor.detach().resolve_conj().resolve_neg().cpu()
    extent = 1 + sum((size - 1) * stride for size, stride in zip(data.shape, data.stride(), strict=True))
    size = extent * data.element_size() if data.numel() else 0
    span = Span(data.data_ptr(), data.data_ptr() + size, data.untyped_storage())
    return span, data.dtype, tuple(data.shape), data.stride(), str(tensor.device)


def tensor_state(tensor: Any) -> tuple[Any, ...]:
    if not tensor.is_leaf:
        return False, None, dict(vars(tensor)), []
    return tensor.requires_grad, tensor.grad, dict(vars(tensor)), list((tensor._backward_hooks or {}).values())


def make_tensor(kind: type, place: Place, dtype: Any, shape: Any, strides: Any, device: str) -> Any:
    torch = import_module("torch")
    with torch.inference_mode(False):
        data = torch.empty(shape, dtype=dtype, device="cpu") if 0 in shape else _view(place, dtype, shape, strides)
        if device != "cpu" and has_device(torch.device(device)):
            data = data.to(device)
        return data if kind is torch.Tensor else kind(data, requires_grad=False)


def _view(place: Place, dtype: Any, shape: Any, strides: Any) -> Any:
    """Return a tensor on the storage that other tensors of this memory have, if there is one."""
    torch = import_module("torch")
    block = place.block
    address = block.start + place.offset
    empty = torch.empty(0, dtype=dtype, device="cpu")
    for span in block.spans:
        if isinstance(span.owner, np.ndarray):
            continue
        offset = address - span.owner.data_ptr()
        if offset >= 0 and offset % dtype.itemsize == 0 and block.end <= span.owner.data_ptr() + span.owner.nbytes():
            return empty.set_(span.owner, offset // dtype.itemsize, shape, strides)
    return empty.set_(torch.from_numpy(block.as_bytes()[place.offset :]).untyped_storage(), 0, shape, strides)


def set_tensor_state(tensor: Any, state: tuple[Any, ...]) -> None:
    requires_grad, grad, attributes, hooks = state
    vars(tensor).clear()
    vars(tensor).update(attributes)
    if not tensor.is_leaf:
        return
    tensor.requires_grad = requires_grad
    tensor.grad = grad
    for hook in hooks:
        if hook not in (tensor._backward_hooks or {}).values():
            tensor.register_hook(hook)
