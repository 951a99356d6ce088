"""Follow one round of training, from one step to the next, through Python's profile function.

Unlike hooks on modules, that leaves no mark on torch or on the network, so `torch.compile` and fast paths behave as
ever. It also sees `backward()` itself, whose graph has the ReLUs that are no modules. A round knows weights by their
ids alone, so it keeps none alive.
"""

import os
import sys
import threading
import time
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Any

from workbench.functions.worker import stack
from workbench.functions.worker.watching import graph, tensors

MOST_EVENTS = 500_000  # calls and returns. After that, this is likely no step, but validation or the end of training
SECONDS_PER_EVENT = 0.4e-6
MOST_GRAPHS = 8  # to read for backward passes, and again for detached tensors
COPIED_VALUES = 2**21  # of all weights together, to measure their updates
MOST_COPIED, FEWEST_COPIED = 2**13, 64  # of each


@dataclass
class Weight:
    """What one round showed of one tensor of weights."""

    shape: tuple[int, ...]
    optimizer: int | None = None  # the id of one that holds it, and has taken a step in this round
    gradient: float | None = None  # its norm
    size: float = 0.0  # the estimated norms of the weight
    update: float | None = None  # and of its change
    checksum: float | None = None  # in place of the update, if no optimizer holds it
    first_use: int | None = None  # None if no backward pass reached it
    kept_its_gradient: bool = False  # each backward pass added to the gradient of the step before
    called: int | None = None  # how many layers had been called before its own, with gradients on
    detached_at: str = ""  # the user's line that detached something computed from it
    firing: graph.Firing | None = None


class Round:
    def __init__(self, optimizers: list[Any]) -> None:
        started = time.thread_time()
        self._torch = torch = sys.modules["torch"]
        self.weights: dict[int, Weight] = {}
        self.backward_passes = 0
        self.loss = 0.0  # the size of what they began with
        self.examples = 0  # that DataLoaders gave
        self.is_whole = sys.getprofile() is None  # whether all of it was followed. The user's own profiler comes first
        self.seconds = 0.0  # that following it has cost
        self._owner = os.getpid(), threading.get_ident()
        self._optimizers = weakref.WeakSet(optimizers)
        self._events_left = MOST_EVENTS
        self._detached = self._called = 0
        self._handlers = {
            id(torch.autograd.backward.__code__): self._on_backward,
            id(torch.nn.Module._call_impl.__code__): self._on_module,
            id(torch.utils.data.dataloader._BaseDataLoaderIter.__next__.__code__): self._on_batch,
        }
        held = dict(self._held())
        self._copied = min(MOST_COPIED, max(FEWEST_COPIED, COPIED_VALUES // (len(held) or 1)))
        self._before = {key: tensors.excerpt(weight, self._copied) for key, weight in held.items()}
        # The gradients that the last step has left, for as long as nothing clears them.
        self._leftovers = {key: _mark(weight) for key, weight in held.items() if weight.grad is not None}
        self.seconds += time.thread_time() - started

    def follow(self) -> None:
        if self.is_whole:
            frames = self._torch._C._dynamo.eval_frame  # `torch.compile` must not take the function for the user's code
            skip = frames._FrameAction.SKIP
            frames.set_code_exec_strategy(Round._on_event.__code__, frames._FrameExecStrategy(skip, skip))
            sys.setprofile(self._on_event)

    def stop_following(self) -> None:
        if sys.getprofile() == self._on_event:
            sys.setprofile(None)
        else:
            self.is_whole = False
        self.seconds += (MOST_EVENTS - self._events_left) * SECONDS_PER_EVENT
        self._events_left = 0

    def after_step(self, optimizer: Any) -> None:
        """Measure the weights of an optimizer that has just taken its step."""
        started = time.thread_time()
        self.is_whole &= self._owner == (os.getpid(), threading.get_ident())
        for key, weight in weights_of(optimizer):
            seen = self._seen(key, weight)
            seen.optimizer, seen.gradient = id(optimizer), tensors.gradient_norm(weight)
            seen.kept_its_gradient &= key in self._leftovers and self._leftovers[key][0] == id(weight.grad)
            before, now = self._before.get(key), tensors.excerpt(weight, self._copied)
            if before is not None and (before.shape, before.device) == (now.shape, now.device):
                scale = (weight.numel() / now.numel()) ** 0.5
                seen.size, seen.update = tensors.norm(before) * scale, tensors.norm(now - before) * scale
        self.seconds += time.thread_time() - started

    def _on_event(self, frame: FrameType, event: str, function: Any) -> None:
        self._events_left -= 1
        if self._events_left < 0:
            self.is_whole = False
            sys.setprofile(None)
        elif event == "call":
            if id(frame.f_code) in self._handlers:
                self._handle(self._handlers[id(frame.f_code)], frame)
        elif event == "c_call" and getattr(function, "__name__", "") == "detach":
            self._handle(self._on_detach, frame, function)

    def _handle(self, handler: Any, *arguments: Any) -> None:
        started = time.thread_time()
        try:
            if self._owner[0] == os.getpid() and not is_recording():
                handler(*arguments)
                return
        except Exception:  # it would reach the user's code
            pass
        finally:
            self.seconds += time.thread_time() - started
        self.is_whole = False
        sys.setprofile(None)

    def _on_backward(self, frame: FrameType) -> None:
        self.backward_passes += 1
        if self._leftovers:
            self._leftovers = {key: self._leftovers[key] for key, weight in self._held() if self._is_left(key, weight)}
        if self.backward_passes > MOST_GRAPHS:
            return
        outputs = frame.f_locals["tensors"]
        if tensors.is_plain(outputs):
            self.loss += tensors.norm(outputs)
        found = graph.read(outputs)
        for key, weight in found.weights.items():
            if key in self._before or (type(weight) is self._torch.nn.Parameter and tensors.is_measurable(weight)):
                seen = self._seen(key, weight)
                if seen.first_use is None:
                    seen.first_use = found.first_use[key]
                    seen.kept_its_gradient = key in self._leftovers
                    if key not in self._before:
                        seen.checksum = tensors.norm(tensors.excerpt(weight, self._copied))
        for key, firing in found.firings():
            if seen_weight := self.weights.get(key):
                earlier = seen_weight.firing
                if earlier and earlier.units.shape == firing.units.shape:
                    firing = graph.Firing(earlier.units | firing.units, earlier.examples + firing.examples)
                seen_weight.firing = firing

    def _is_left(self, key: int, weight: Any) -> bool:
        """Return whether a weight still has its old gradient. Scaling that down would be done on purpose."""
        if key not in self._leftovers:
            return False
        (old_id, old_norm), (new_id, new_norm) = self._leftovers[key], _mark(weight)
        return new_id == old_id and bool(new_norm) and (new_norm == old_norm or self.backward_passes > 1)

    def _on_module(self, frame: FrameType) -> None:
        weights = vars(frame.f_locals["self"])["_parameters"].values()
        if weights and self._torch.is_grad_enabled():
            for weight in weights:
                if id(weight) in self._before and self._seen(id(weight), weight).called is None:
                    self.weights[id(weight)].called = self._called
            self._called += 1

    def _on_batch(self, frame: FrameType) -> None:
        self.examples += getattr(frame.f_locals["self"]._index_sampler, "batch_size", None) or 1

    def _on_detach(self, frame: FrameType, method: Any) -> None:
        tensor = method.__self__
        if self._detached >= MOST_GRAPHS or not stack.is_users(frame) or not tensors.is_plain(tensor):
            return
        if tensor.grad_fn and tensor.numel() > 1 and not self.backward_passes:  # so, not just for a log
            self._detached += 1
            place = stack.line_in_words(frame.f_code, frame.f_lineno)
            for key, weight in graph.read(tensor).weights.items():
                if key in self._before:
                    seen = self._seen(key, weight)
                    seen.detached_at = seen.detached_at or place

    def _seen(self, key: int, weight: Any) -> Weight:
        if key not in self.weights:
            self.weights[key] = Weight(tuple(weight.shape))
        return self.weights[key]

    def _held(self) -> Iterator[tuple[int, Any]]:
        for optimizer in self._optimizers:
            yield from weights_of(optimizer)


def weights_of(optimizer: Any) -> Iterator[tuple[int, Any]]:
    """Yield the id and the tensor of each weight that an optimizer is meant to train."""
    for group in optimizer.param_groups:
        for weight in group["params"]:
            if tensors.is_measurable(weight) and weight.requires_grad and weight.is_leaf:
                yield id(weight), weight


def is_recording() -> bool:
    """Return whether a CUDA graph is being captured, during which no value can be read."""
    cuda = sys.modules["torch"].cuda
    return cuda.is_initialized() and cuda.is_current_stream_capturing()


def _mark(weight: Any) -> tuple[int, float | None]:
    return id(weight.grad), tensors.gradient_norm(weight)
