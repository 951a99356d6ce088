"""Wrap a Python file as a function that runs it as `__main__`."""

import ast
import copy
import linecache
import os
import sys
import tokenize
from collections.abc import Iterable, Mapping
from numbers import Real
from pathlib import Path
from types import ModuleType

from workbench.errors import InputError, suggest
from workbench.functions import main_function
from workbench.jobs.context import Exited
from workbench.jobs.redaction import Redactor
from workbench.store.files import PathLike, user_path
from workbench.store.user_files import note_input


class Script:
    """A snapshot of a script's text, so later edits do not reach the run."""

    # The defaults are for scripts that an earlier release pickled.
    cwd: Path | None = None  # None is the caller's working directory
    env: Mapping[str, str] = {}

    def __init__(self, path: PathLike, argv: Iterable[object], cwd: object = None, env: object = None) -> None:
        self.path = note_input(user_path(path))
        if not self.path.is_file():
            raise InputError(_explain_missing_script(self.path, path))
        if self.path.suffix == ".ipynb":
            raise InputError(f"{self.path} is a notebook. Put %%worker on top of its training cell, or export a .py.")
        self.argv = as_words(argv)
        self.cwd = None if cwd is None else _checked_folder(cwd)
        self.env = {} if env is None else _checked_environment(env)
        try:
            with tokenize.open(self.path) as file:
                self.source = file.read()
            compile(self.source, self.path, "exec")
        except (SyntaxError, ValueError) as error:
            raise InputError(f"{self.path} is not valid Python: {error}. Nothing was started.") from None

    def with_arguments(self, added: list[str]) -> "Script":
        """Return a copy with these words at the end of its command line."""
        script = copy.copy(self)
        script.argv = [*self.argv, *added]
        return script

    def import_folders(self) -> list[Path]:
        """Return the folders that the PYTHONPATH of `env` names."""
        entries = filter(None, self.env.get("PYTHONPATH", "").split(os.pathsep))
        return [(self.cwd or Path.cwd()) / entry for entry in entries]

    def __call__(self) -> None:
        name = str(self.path)
        main = ModuleType("__main__")
        vars(main).update(__file__=name, __workbench_script__=self.path)
        sys.modules["__main__"] = main
        sys.argv[:] = [name, *self.argv]
        sys.path.insert(0, str(self.path.parent))
        linecache.cache[name] = (len(self.source), None, self.source.splitlines(keepends=True), name)
        tree = ast.parse(self.source, name)
        if os.environ.get("WORKBENCH_WATCH") != "0":
            main_function.add_hooks(tree)
            vars(main).update({main_function.EXPECT: main_function.expect, main_function.FLUSH: main_function.flush})
        try:
            exec(compile(tree, name, "exec"), vars(main))
        except SystemExit as ending:
            if not isinstance(ending.code, int | None):  # as in sys.exit("a message")
                print(ending.code, file=sys.stderr)
            if ending.code not in (0, None):
                raise Exited(int(ending.code) if isinstance(ending.code, int) else 1) from None


def _explain_missing_script(path: Path, as_given: PathLike) -> str:
    hint = suggest(path.name, (script.name for script in path.parent.glob("*.py")))
    if " " in str(as_given).strip():
        hint = 'Give each argument by itself, as in wb.submit("train.py", "--lr", "0.1").'
    problem = Redactor().output(f"There is no script {path}")
    return f"{problem}. {hint.replace('There are none.', '')}".strip()


def as_words(arguments: Iterable[object]) -> list[str]:
    """Return a script's arguments as text. Raise InputError for any that is not one word of a command line."""
    words = []
    for word in arguments:
        if not isinstance(word, str | os.PathLike | Real):
            shown = Redactor().source(repr(word))
            raise InputError(f"A script's arguments are text, numbers or paths, each by itself, and one is {shown}.")
        words.append(_as_text(word))
    return words


def _as_text(value: object) -> str:
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def _checked_folder(cwd: object) -> Path:
    folder = user_path(cwd)
    if not folder.is_dir():
        raise InputError(f"cwd= must be a folder that exists, and {folder} is none. Nothing was started.")
    return folder


def _checked_environment(env: object) -> dict[str, str]:
    """Return the variables as text. No message shows a value, which may be a secret."""
    if not isinstance(env, Mapping):
        raise InputError(f'env= takes a dict, as in {{"OMP_NUM_THREADS": "2"}}, and got a {type(env).__name__}.')
    for name, value in env.items():
        if not isinstance(name, str) or not name or "=" in name or "\0" in name:
            raise InputError('The keys of env= are the names of variables: text, with no "=".')
        if not isinstance(value, str | os.PathLike | Real) or "\0" in _as_text(value):
            kind = "a null character" if isinstance(value, str) else f"a {type(value).__name__}"
            raise InputError(f"env[{name!r}] must be text, a number or a path, and it holds {kind}.")
    return {name: _as_text(value) for name, value in env.items()}
