"""The state of a trace, and the checks that Python's control flow does not undercut the traced one.

The body of a traced loop or branch runs once in Python, to be recorded. A `break` or `return` in it would therefore
happen while tracing, whatever the condition, and the compiled code would be wrong. So these are errors.
"""

import ast
import linecache
from contextvars import ContextVar
from functools import lru_cache
from types import FrameType
from typing import Any

from llvmlite import ir

EARLY_EXIT = (
    "A traced loop or branch was left by `break`, `continue` or `return`, which cannot be compiled. "
    "Keep the condition in a Variable, and test it with `as_long_as` or `when`."
)


class TracingError(Exception):
    """A traced function does something that compiled code would not do in the same way."""


class Module(ir.Module):
    """The LLVM functions of one trace: its entry, and the kernels that it calls."""

    def __init__(self) -> None:
        super().__init__()
        self.kernels: dict[object, Any] = {}  # by Python function and signature


class Builder(ir.IRBuilder):
    """Records the instructions of one LLVM function, and knows which loops and branches it is inside."""

    def __init__(self, function: Any) -> None:
        super().__init__(function.append_basic_block())
        self.open_scopes = [object()]  # a token for the function, and then one for each open loop or branch

    def open_scope(self) -> object:
        self.open_scopes.append(object())
        return self.open_scopes[-1]

    def close_scope(self, scope: object) -> None:
        if self.open_scopes.pop() is not scope:  # a loop inside it never reached its end
            raise TracingError(EARLY_EXIT)


current: ContextVar[Builder] = ContextVar("builder")


def refuse_early_exit(frame: FrameType) -> None:
    """Raise if a jump leaves the `with` statement that the frame is entering.

    A context manager cannot tell a jump from the end of its block, so this reads the source, if there is any.
    """
    file_name = frame.f_code.co_filename
    source = "".join(linecache.getlines(file_name, frame.f_globals))
    if frame.f_lineno in _with_statements_left_early(source):
        raise TracingError(f"{file_name}, line {frame.f_lineno}: {EARLY_EXIT}")


@lru_cache(maxsize=32)
def _with_statements_left_early(source: str) -> set[int]:
    """Find the `with` statements that a jump leaves, and return the line numbers from each `with` to its colon."""
    try:
        tree = ast.parse(source)
    except SyntaxError:  # the file has been edited since it was imported
        return set()
    lines: set[int] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.With) and _jumps_out(node, is_in_inner_loop=False):
            last_line = node.items[-1].context_expr.end_lineno or node.lineno
            lines.update(range(node.lineno, last_line + 1))
    return lines


def _jumps_out(node: ast.AST, is_in_inner_loop: bool) -> bool:
    if isinstance(node, ast.Return):
        return True
    if isinstance(node, ast.Break | ast.Continue):
        return not is_in_inner_loop
    if isinstance(node, ast.FunctionDef | ast.expr):
        return False
    is_in_inner_loop = is_in_inner_loop or isinstance(node, ast.For | ast.While)
    return any(_jumps_out(child, is_in_inner_loop) for child in ast.iter_child_nodes(node))
