"""Explain that nobody can type into a worker, where `input()` or a debugger would end with a bare error."""

import builtins
import os
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, NoReturn

from workbench.errors import WorkbenchError


def install() -> None:
    builtins.input = _explaining_end_of_file(builtins.input)
    if not os.environ.get("PYTHONBREAKPOINT"):  # which turns breakpoints off, or names a debugger with its own channel
        sys.breakpointhook = _refuse_debugger


def refuse_set_trace(pdb: Any) -> None:
    pdb.set_trace = _refuse_debugger


def explain_getpass(getpass: Any) -> None:
    getpass.getpass = _explaining_end_of_file(getpass.getpass)


def _explaining_end_of_file(ask: Callable[..., str]) -> Callable[..., str]:
    """The error stays an EOFError, so code that goes on without an answer still does."""

    @wraps(ask)
    def ask_or_explain(*args: Any, **kwargs: Any) -> str:
        try:
            return ask(*args, **kwargs)
        except EOFError:
            raise EOFError(
                "input() and getpass() get no answer in a worker, which has no keyboard. Ask before the run starts, "
                "and pass the answer as a variable or an argument."
            ) from None

    return ask_or_explain


def _refuse_debugger(*_: Any, **__: Any) -> NoReturn:
    raise WorkbenchError(
        "breakpoint() cannot open a debugger in a worker, which has no keyboard. Look at the variables that the run "
        "has kept from this line, or debug the code in the kernel."
    )
