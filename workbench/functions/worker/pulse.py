"""Tell the supervisor of a quiet run whether the user's code is caught in an endless loop.

A thread samples the main thread's stack, but only while the file `attempt.quiet` asks for that. It keeps answering in
`attempt.pulse`, so no answer means that native code holds the GIL.

Validation goes round a loop too. That loop is a `for`, or it counts towards a limit, watches the clock, or calls a
network. An endless loop does none of these, and no loop around it moves on.
"""

import ast
import itertools
import linecache
import sys
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from types import FrameType
from typing import NamedTuple

from workbench.functions.worker.stack import is_users, locals_of
from workbench.jobs.folder import Attempt
from workbench.jobs.redaction import Redactor
from workbench.store.files import write_json

SAMPLE_SECONDS = 0.5
SAMPLES = 40  # that must agree
CLOCKS = {"time", "monotonic", "perf_counter", "process_time", "now", "utcnow", "default_timer"}
ENDLESS_ITERATORS = {"count", "cycle", "repeat"}
ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
NETWORK_FILE = str(Path("torch", "nn", "modules", "module.py"))


class _Loop(NamedTuple):
    file: str
    first_line: int
    last_line: int
    may_be_endless: bool
    counters: tuple[str, ...]  # the variables whose change shows that it gets somewhere


_Sample = list[tuple[_Loop, list[object]]]  # the loops that are under way, outermost first, with their counters' values


def start(attempt: Attempt) -> None:
    threading.Thread(target=_answer, args=(attempt,), name="workbench-pulse", daemon=True).start()


def _answer(attempt: Attempt) -> None:
    samples: deque[_Sample] = deque(maxlen=SAMPLES)
    for beat in itertools.count():
        with suppress(Exception):  # the user's code must never see a failure of this
            is_asked = attempt.quiet.exists()
            must_answer = is_asked or bool(samples) or beat == 0
            if is_asked:
                samples.append(_sample(sys._current_frames()[threading.main_thread().ident or 0]))
            else:
                samples.clear()
            if must_answer:
                write_json(attempt.pulse, {"beat": beat, "loop": _in_words(_endless_loop(list(samples)))})
        time.sleep(SAMPLE_SECONDS)


def _sample(frame: FrameType | None) -> _Sample:
    sample: _Sample = []
    while frame:
        file = frame.f_code.co_filename
        if file.endswith(NETWORK_FILE):
            return []
        loops = _loops_in(file) if is_users(frame) else []
        if loops := [loop for loop in loops if loop.first_line <= (frame.f_lineno or 0) <= loop.last_line]:
            variables = locals_of(frame)
            sample[:0] = [(loop, [_mark(loop, variables.get(name)) for name in loop.counters]) for loop in loops]
        frame = frame.f_back
    return sample


def _mark(loop: _Loop, value: object) -> object:
    """Return what tells one value of a counter from the next, and keeps nothing large alive."""
    if type(value) is int:
        return value
    return None if loop.may_be_endless else value if type(value) is str else id(value)


def _endless_loop(samples: list[_Sample]) -> _Loop | None:
    if len(samples) < SAMPLES:
        return None
    shared = _shared_loops(samples)
    # Between two long loops, the one around them is shared for a while, although it has not come round.
    comes_round = _shared_loops(samples[: SAMPLES // 2]) == _shared_loops(samples[SAMPLES // 2 :]) == shared
    stands_still = all(sample[: len(shared)] == samples[0][: len(shared)] for sample in samples)
    return shared[-1] if shared and shared[-1].may_be_endless and comes_round and stands_still else None


def _shared_loops(samples: list[_Sample]) -> list[_Loop]:
    levels = ({loop for loop, _ in level} for level in zip(*samples, strict=False))
    return [loops.pop() for loops in itertools.takewhile(lambda loops: len(loops) == 1, levels)]


def _in_words(loop: _Loop | None) -> str:
    if not loop:
        return ""
    source = Redactor().source(linecache.getline(loop.file, loop.first_line).strip().removesuffix(":"))
    return f"line {loop.first_line} ({source[:200]})"


@lru_cache(64)
def _loops_in(file: str) -> list[_Loop]:
    """Return the loops of a file or a cell, each before those within it."""
    flags = ast.PyCF_ONLY_AST | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    try:
        tree = compile("".join(linecache.getlines(file)), file, "exec", flags)
    except (SyntaxError, ValueError):
        return []
    loops = []
    for node in ast.walk(tree):
        if isinstance(node, ast.While | ast.For):
            may_be_endless, counters = _describe(node)
            loops.append(_Loop(file, node.lineno, node.end_lineno or node.lineno, may_be_endless, counters))
        elif isinstance(node, ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp):
            counters = _names_in(part for generator in node.generators for part in ast.walk(generator.target))
            loops.append(_Loop(file, node.lineno, node.end_lineno or node.lineno, False, counters))
    return loops


def _describe(loop: ast.While | ast.For) -> tuple[bool, tuple[str, ...]]:
    """Return whether a loop may be endless, and its counters."""
    if isinstance(loop, ast.For) and _called(loop.iter) not in ENDLESS_ITERATORS:
        return False, _names_in(ast.walk(loop.target))
    parts = list(ast.walk(loop))
    limits = [part for part in parts if isinstance(part, ast.Compare) and isinstance(part.ops[0], ORDERINGS)]
    watches_the_clock = bool(limits) and any(_called(part) in CLOCKS for part in parts)
    fills_or_empties = any(_called(part) == "len" for limit in limits for part in ast.walk(limit))
    counters = _names_in(side for limit in limits for side in (limit.left, *limit.comparators))
    return not watches_the_clock and not fills_or_empties, counters


def _called(node: ast.AST) -> str:
    """Return the name of the function that a node calls, or ""."""
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "attr", None) or getattr(function, "id", "")


def _names_in(nodes: Iterable[ast.AST]) -> tuple[str, ...]:
    return tuple(node.id for node in nodes if isinstance(node, ast.Name))
