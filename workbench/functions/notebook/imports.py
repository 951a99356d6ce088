"""Find the modules that code imports, at its top or inside its functions, without running it."""

import ast
import dis
import warnings
from functools import lru_cache
from types import CodeType

from workbench.functions.notebook.names import with_nested


@lru_cache(4096)
def in_source(source: bytes) -> list[str]:
    """Return every dotted name in the import statements that could be a module. A relative one starts with dots."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return []
    names = []
    statements: list[ast.AST] = [tree]
    for node in statements:  # the list grows as it is read
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            prefix = "." * node.level + (f"{node.module}." if node.module else "")
            names += [prefix + alias.name for alias in node.names]
        else:
            statements += [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr)]
    return names


def in_code(code: CodeType) -> list[str]:
    """As `in_source`, for compiled code. Its strings count too, since `import_module` may be given one."""
    names = []
    for inner in with_nested(code):
        module = ""
        for instruction in dis.get_instructions(inner):
            if instruction.opname == "IMPORT_NAME":
                module = instruction.argval
                names.append(module)
            elif instruction.opname == "IMPORT_FROM":
                names.append(f"{module}.{instruction.argval}")
        names += [text for text in inner.co_consts if isinstance(text, str) and _is_dotted_name(text)]
    return names


def _is_dotted_name(text: str) -> bool:
    return len(text) < 200 and all(part.isidentifier() for part in text.split("."))
