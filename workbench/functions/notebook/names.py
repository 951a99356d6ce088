"""Find the global variables that a cell or a function may read, and those that a cell assigns."""

import ast
import dis
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from types import CodeType

READING = ("LOAD_NAME", "LOAD_GLOBAL", "LOAD_FROM_DICT_OR_GLOBALS", "DELETE_NAME", "DELETE_GLOBAL")


def with_nested(code: CodeType) -> Iterator[CodeType]:
    """Yield the code, and that of each function, class and comprehension inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from with_nested(constant)


def globals_read(code: CodeType) -> list[str]:
    """Return the global names that the code, or any code inside it, may read."""
    return [name for inner in with_nested(code) for name in _names_in(inner, READING)]


def named_in_texts(code: CodeType) -> list[str]:
    """Return the names that the code may reach as text, as in `"best" in globals()` or `table.query("size > @x")`."""
    codes = list(with_nested(code))
    constants = [constant for inner in codes for constant in inner.co_consts]
    items = [item for group in constants if isinstance(group, tuple | frozenset) for item in group]
    texts = [value for value in constants + items if isinstance(value, str)]
    read = set(globals_read(code))
    if read & {"eval", "exec"}:
        return re.findall(r"\w+", " ".join(texts))
    found = [text for text in texts if text.isidentifier()] if read & {"globals", "locals", "vars", "dir"} else []
    if any({"query", "eval"}.intersection(inner.co_names) for inner in codes):
        found += re.findall(r"@(\w+)", " ".join(texts))
    return found


def globals_assigned(code: CodeType) -> set[str]:
    """Return the names that a cell's code may assign."""
    assigned = set(_names_in(code, ["STORE_NAME"]))
    return assigned.union(*(_names_in(inner, ["STORE_GLOBAL"]) for inner in with_nested(code)))


def loaded_submodules(modules: Iterable[str], codes: Iterable[CodeType]) -> list[str]:
    """Return the submodules that the code may reach as attributes. `import matplotlib` does not bring its `pyplot`."""
    packages = {name.partition(".")[0] for name in modules}
    attributes = {name for code in codes for inner in with_nested(code) for name in inner.co_names}
    attributes |= {part for name in [*attributes, *modules] for part in name.split(".")}
    candidates = [name.split(".") for name in list(sys.modules) if "." in name]
    return [".".join(parts) for parts in candidates if parts[0] in packages and attributes.issuperset(parts)]


def inputs_of(cell: ast.Module) -> list[str]:
    """Return the names that the cell may read before it has assigned them."""
    flow = _Flow()
    flow.follow(cell.body, set())
    return list(dict.fromkeys(flow.inputs))


class _Flow:
    """Follows statements in order, with the set of names that are sure to be assigned by then."""

    def __init__(self) -> None:
        self.inputs: list[str] = []

    def follow(self, nodes: Sequence[ast.AST | None], assigned: set[str]) -> set[str]:
        """Note what the nodes read, and return the names that are sure to be assigned after them."""
        for node in nodes:
            if node is not None:
                assigned = self._follow_one(node, assigned)
        return assigned

    def _follow_one(self, node: ast.AST, assigned: set[str]) -> set[str]:
        match node:
            case ast.If():
                assigned = self.follow([node.test], assigned)
                return self.follow(node.body, assigned) & self.follow(node.orelse, assigned)
            case ast.For() | ast.AsyncFor():  # a loop's body may not run at all
                self.follow([node.iter, node.target, *node.body], assigned)
                self.follow(node.orelse, assigned)
            case ast.While():
                self.follow([node.test, *node.body], assigned)
                self.follow(node.orelse, assigned)
            case ast.With() | ast.AsyncWith():
                parts = [part for item in node.items for part in (item.context_expr, item.optional_vars)]
                return self.follow([*parts, *node.body], assigned)
            case ast.Try() | ast.TryStar():
                self.follow([*node.body, *node.orelse], assigned)
                for handler in node.handlers:
                    self.follow([handler.type, *handler.body], assigned | {handler.name or ""})
                return self.follow(node.finalbody, assigned)
            case ast.Match():
                self.follow([node.subject], assigned)
                for case in node.cases:
                    values = [name for name in ast.walk(case.pattern) if isinstance(name, ast.Name)]
                    self.follow([*values, case.guard, *case.body], assigned)
            case ast.Break() | ast.Continue():
                pass
            case _:
                code = _compile_alone(node)
                self.inputs += [name for name in globals_read(code) if name not in assigned]
                return assigned | set(_names_in(code, ["STORE_NAME"]))
        return assigned


def _compile_alone(node: ast.AST) -> CodeType:
    """Compile a simple statement, an expression, or the target of a `for` or a `with`."""
    text = ast.unparse(node)
    if isinstance(node, ast.expr):
        is_target = isinstance(getattr(node, "ctx", None), ast.Store)
        text = f"{text} = None" if is_target else f"({text})"
    return compile(text, "<a statement>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)


def _names_in(code: CodeType, operations: Sequence[str]) -> list[str]:
    return [instruction.argval for instruction in dis.get_instructions(code) if instruction.opname in operations]
