"""Read an autograd graph before its backward pass: which weights it uses, in what order, and which ReLUs fired."""

import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from workbench.functions.worker.watching import tensors

LEAF, RELU = "AccumulateGrad", "ReluBackward0"
CHANNELS_FIRST = ("Convolution", "BatchNorm", "GroupNorm")
FARTHEST_WEIGHT = 6  # operations between a ReLU and the weight whose units it has


@dataclass
class Firing:
    """Which of a layer's units were above zero for any of some examples."""

    units: np.ndarray
    examples: int


@dataclass
class Graph:
    weights: dict[int, Any] = field(default_factory=dict)  # by id, as below
    first_use: dict[int, int] = field(default_factory=dict)  # rises with the order of the forward pass
    relus: list[Any] = field(default_factory=list)

    def firings(self) -> Iterator[tuple[int, Firing]]:
        """Yield the id of the weight before each ReLU, and what that gave. One after all weights is part of a loss."""
        last_use = max(self.first_use.values(), default=0)
        for relu in self.relus:
            saved = relu._raw_saved_result
            # Unpacking one with a hook would run a checkpoint's forward pass again. A freed one has no data.
            if relu._sequence_nr() < last_use and saved.unpack_hook is None and tensors.is_plain(saved.data):
                yield from _firing(relu, saved.data.detach())


def read(outputs: Any) -> Graph:
    """Walk the graph behind a tensor, or several."""
    outputs = outputs if isinstance(outputs, list | tuple) else [outputs]
    pending = [output.grad_fn for output in outputs if tensors.is_plain(output) and output.grad_fn]
    seen, graph = set(pending), Graph()
    while pending:
        node = pending.pop()
        if type(node).__name__ == RELU:
            graph.relus.append(node)
        for source, _ in node.next_functions:
            if type(source).__name__ == LEAF:
                weight = source.variable
                graph.weights[id(weight)] = weight
                graph.first_use[id(weight)] = min(node._sequence_nr(), graph.first_use.get(id(weight), sys.maxsize))
            elif source is not None and source not in seen:
                seen.add(source)
                pending.append(source)
    return graph


def _firing(relu: Any, output: Any) -> Iterator[tuple[int, Firing]]:
    if not output.dim() or not output.numel() or output.is_sparse:
        return
    for weight, has_channels_first in _weights_before(relu):
        axis = 1 if has_channels_first and output.dim() > 1 else output.dim() - 1
        units = output.shape[axis]
        if tensors.is_plain(weight) and units in weight.shape[:2]:
            others = [dimension for dimension in range(output.dim()) if dimension != axis]
            highest = output.amax(others) if others else output
            yield id(weight), Firing((highest != 0).cpu().numpy(), output.numel() // units)
            return


def _weights_before(relu: Any) -> Iterator[tuple[Any, bool]]:
    """Yield the weights that feed a ReLU, nearest first, and whether the way has a convolution or the like."""
    pending, seen = deque([(relu, 0, False)]), set()
    while pending:
        node, distance, has_channels_first = pending.popleft()
        has_channels_first |= any(name in type(node).__name__ for name in CHANNELS_FIRST)
        for source, _ in node.next_functions:
            if type(source).__name__ == LEAF:
                yield source.variable, has_channels_first
            elif source and type(source).__name__ != RELU and distance < FARTHEST_WEIGHT and source not in seen:
                seen.add(source)
                pending.append((source, distance + 1, has_channels_first))
