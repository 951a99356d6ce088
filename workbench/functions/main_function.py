"""Keep the variables of a script's `main()`, which Python would drop when it returns.

A script's main function is the one that it calls in its last statement that trains or calls `main`, or else in its very
last. The same goes for the statements of that function, as in `train(args)`. Just before each such statement, a profile
function is set. It takes hold of the function's frame and removes itself, so the training runs at full speed. Other
frames are not held, since their variables would take memory from the training.
"""

import ast
import io
import sys
from contextlib import suppress
from types import FrameType

EXPECT, FLUSH = "__workbench_expect__", "__workbench_flush__"  # the names of the hooks among the script's globals
TRAINING_METHODS = ("backward", "step", "fit", "train")
ENDINGS = ("print", "exit", "sys.exit", "logging.info", "logger.info", "gc.collect")  # calls of no substance
MOST_EVENTS = 300_000  # after so many calls and returns, the profile function gives up

frames: dict[str, FrameType] = {}  # of the main functions by name, the outermost first


def add_hooks(module: ast.Module) -> None:
    """Put calls of `expect` and `flush` around the statement that calls each main function."""
    defined = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
    imported = [node for node in ast.walk(module) if isinstance(node, ast.ImportFrom)]
    functions = {*defined, *(alias.name for node in imported for alias in node.names if alias.name == "main")}
    trainers = functions & {"main"}
    while more := {name for name, node in defined.items() if name not in trainers and _trains(node, trainers)}:
        trainers |= more

    def add_to(block: list[ast.stmt], callable_names: set[str]) -> None:
        statements = [node for node in block if not isinstance(node, ast.FunctionDef | ast.ClassDef)]
        candidates = [node for node in statements if _trains(node, trainers)]
        candidates = candidates or [node for node in statements if not _is_ending(node, functions)]
        last = candidates[-1] if candidates else None
        if isinstance(last, ast.If | ast.Try | ast.With):
            add_to(last.body, callable_names)
            add_to(getattr(last, "orelse", []), callable_names)
        elif isinstance(last, ast.Expr | ast.Assign | ast.AnnAssign | ast.Return | ast.Raise):
            names = [name for name in _names_in(last) if name in callable_names]
            name = next((name for name in names if name in trainers), names[0] if names else None)
            if name is None:
                return
            position = block.index(last)
            block[position : position + 1] = _hook(EXPECT, name, last), last, _hook(FLUSH, name, last)
            node = defined.pop(name, None)
            if node and not any("jit" in ast.unparse(decorator) for decorator in node.decorator_list):
                add_to(node.body, callable_names - {name})

    add_to(module.body, functions)


def _names_in(node: ast.AST) -> list[str]:
    return [part.id for part in ast.walk(node) if isinstance(part, ast.Name)]


def _trains(node: ast.AST, trainers: set[str]) -> bool:
    """Return whether the code calls a method such as `fit`, or names one of these functions."""
    called = [part.func for part in ast.walk(node) if isinstance(part, ast.Call)]
    methods = {function.attr for function in called if isinstance(function, ast.Attribute)}
    return not (methods.isdisjoint(TRAINING_METHODS) and trainers.isdisjoint(_names_in(node)))


def _is_ending(statement: ast.stmt, functions: set[str]) -> bool:
    """Return True for a statement such as `print("done")` or `sys.exit(0)`, but not for `sys.exit(run())`."""
    if not isinstance(statement, ast.Expr) or not functions.isdisjoint(_names_in(statement)):
        return False
    return not isinstance(statement.value, ast.Call) or ast.unparse(statement.value.func) in ENDINGS


def _hook(hook: str, name: str, beside: ast.stmt) -> ast.stmt:
    call = ast.Expr(ast.Call(ast.Name(hook, ast.Load()), [ast.Constant(name)], []))
    return ast.fix_missing_locations(ast.copy_location(call, beside))


def flush(name: str) -> None:
    """Write out the files that the function left open, as dropping its variables would. Later code may read them."""
    for value in list(frames[name].f_locals.values()) if name in frames else ():
        if issubclass(type(value), io.IOBase):
            with suppress(OSError, ValueError):
                value.flush()


def expect(name: str) -> None:
    """Add the frame of this thread's next call of the script's function `name` to `frames`."""
    function = sys._getframe(1).f_globals.get(name)
    profiler = sys.getprofile()
    is_users = profiler is not None and not str(getattr(profiler, "__module__", "")).startswith("workbench.")
    if is_users or not callable(function):  # the user's own profiler stays
        return
    events_left = MOST_EVENTS

    def watch(frame: FrameType, event: str, _: object) -> None:
        nonlocal events_left
        events_left -= 1
        is_expected = event == "call" and frame.f_code.co_qualname == name and _is_of(frame, function)
        if is_expected:
            frames[name] = frame
        if is_expected or not events_left:
            sys.setprofile(None)

    sys.setprofile(watch)


def _is_of(frame: FrameType, function: object) -> bool:
    """Return whether the frame's module has this function, which may be decorated, under the frame's name."""
    return frame.f_globals.get(frame.f_code.co_name) is function
