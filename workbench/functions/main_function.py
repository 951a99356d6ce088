"""Keep the variables of a script's `main()`, which Python would drop when it returns.

A script's main function is the one that its last statement calls. If that function ends by calling another of the
script's, as in `train(args)`, that one counts too. Just before each such statement, a profile function is set. It takes
hold of the function's frame and removes itself, so the training runs at full speed. Since nothing of substance
follows, keeping those variables alive changes nothing.
"""

import ast
import sys
from types import FrameType

HOOK = "__workbench_expect__"  # the name of `expect` among the script's globals
ENDINGS = ("print", "exit", "sys.exit")  # calls that may follow the last statement of substance
MOST_EVENTS = 300_000  # after so many calls and returns, the profile function gives up

frames: dict[str, FrameType] = {}  # of the main functions by name, the outermost first


def add_hooks(module: ast.Module) -> None:
    """Insert a call of `expect` before the statement that calls each main function."""
    defined = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
    imported = [node for node in ast.walk(module) if isinstance(node, ast.ImportFrom)]
    callable_names = {*defined, *(alias.name for node in imported for alias in node.names if alias.name == "main")}
    body = module.body
    while last := _last_statement(body):
        block, position = last
        names = [node.id for node in ast.walk(block[position]) if isinstance(node, ast.Name)]
        name = next((name for name in names if name in callable_names), None)
        if name is None:
            return
        hook = ast.Expr(ast.Call(ast.Name(HOOK, ast.Load()), [ast.Constant(name)], []))
        block.insert(position, ast.fix_missing_locations(ast.copy_location(hook, block[position])))
        callable_names.remove(name)
        if name not in defined or any("jit" in ast.unparse(node) for node in defined[name].decorator_list):
            return
        body = defined[name].body


def _last_statement(block: list[ast.stmt]) -> tuple[list[ast.stmt], int] | None:
    """Return the block and the position of the last statement of substance, or None if that is a loop or the like."""
    for position, statement in reversed(list(enumerate(block))):
        if _is_ending(statement):
            continue
        if isinstance(statement, ast.If | ast.Try | ast.With):
            return _last_statement(statement.body)
        is_simple = isinstance(statement, ast.Expr | ast.Assign | ast.Return | ast.Raise)
        return (block, position) if is_simple else None
    return None


def _is_ending(statement: ast.stmt) -> bool:
    """Return True for a statement such as `print("done")` or `sys.exit(0)`, but not for `sys.exit(main())`."""
    calls = [ast.unparse(node.func) for node in ast.walk(statement) if isinstance(node, ast.Call)]
    return isinstance(statement, ast.Expr) and all(call in ENDINGS for call in calls)


def expect(name: str) -> None:
    """Add the frame of this thread's next call of the script's function `name` to `frames`."""
    function = sys._getframe(1).f_globals.get(name)
    if sys.getprofile() or not callable(function):  # the user's own profiler stays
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
