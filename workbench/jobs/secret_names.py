"""Recognise the names of secrets, and hide the string literals that Python source gives to such names."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

HIDDEN = "(hidden)"
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
PASSWORD_WORD = re.compile(r"\w*(password|passwd|secret)s?|pass|passphrase|pwd")
SECRET_WORD = re.compile(r"(api|access|secret|private)?key|\w*token|auth|authorization|credentials?")
MAY_NAME_A_SECRET = re.compile("key|token|pass|pwd|secret|auth|credential", re.IGNORECASE)
# The first argument of these says where a value comes from, as in getpass("Password: ") and open("key.txt").
LOOKUPS = ("get", "getenv", "pop", "getpass", "input", "open", "Path")
# These take a name and then its value, as in os.environ.setdefault("HF_TOKEN", "...").
NAME_THEN_VALUE = ("get", "getenv", "pop", "setdefault", "putenv", "setenv")
# For what cannot be parsed, such as a comment: name = "text", name: "text", "name": "text" and x["name"] = "text".
ASSIGNED_TEXT = re.compile(
    r"""(?<![\w-])(?P<name>[\w-]+)["']?\]? *(?:(?:: *\w+ *)?=|:) *[bfru]{0,2}(?P<quote>["'])"""
    r"""(?![\s,)+%.}\]])(?P<text>(?:\\.|(?!(?P=quote))[^\\\n])+)"""
)
# A line of a traceback may be a part of a statement, which one of these prefixes and suffixes may complete.
COMPLETIONS = (("", ""), ("", " pass"), ("f(", "\n)"), ("{", "\n}"), ("", "\n)"), ("f(", ""))


class Secret(NamedTuple):
    name: str
    text: str


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """True for `api_key`, `--hf-token`, `dbPassword` and `PGPASSWORD`, but not for `max_tokens` or `tokenizer`."""
    words = [word.lower() for word in WORD.findall(name)]
    if words and SECRET_WORD.fullmatch(words[-1]):
        return True
    return words[-2:] == ["api", "keys"] or is_password_name(name)


def is_password_name(name: str) -> bool:
    """Return whether the name is a password's, which unlike a key or a token is secret whatever it holds.

    A shell's `PWD` is its working directory, and no password.
    """
    words = WORD.findall(name)
    return bool(words and PASSWORD_WORD.fullmatch(words[-1].lower())) and name != "PWD"


@lru_cache(maxsize=256)
def hide_literals(source: str) -> tuple[str, tuple[Secret, ...]]:
    """Return the source with its secret literals hidden, and those secrets. The source may be a fragment."""
    if not MAY_NAME_A_SECRET.search(source):
        return source, ()
    secrets: list[Secret] = []

    def hide_assigned(match: re.Match[str]) -> str:
        if not is_secret_name(match["name"]):
            return match[0]
        secrets.append(Secret(match["name"], match["text"]))
        return match[0].removesuffix(match["text"]) + HIDDEN

    hidden = ASSIGNED_TEXT.sub(hide_assigned, _hide_in_fragment(source, secrets))
    return hidden, tuple(secrets)


def _hide_in_fragment(source: str, secrets: list[Secret]) -> str:
    """Hide secret literals, and append them to `secrets`. If the source does not parse, try each block, then line."""
    code = source.lstrip()
    indent = source.removesuffix(code)
    for before, after in COMPLETIONS:
        if tree := _parse(before + code + after):
            hidden = _hide_in_tree(before + code + after, tree, secrets)
            return indent + hidden.removeprefix(before).removesuffix(after)
    top_level_blocks = re.split(r"(?<=\n\n)(?=\S)", source)
    for parts in (top_level_blocks, source.splitlines(keepends=True)):
        if len(parts) > 1:
            return "".join(
                _hide_in_fragment(part, secrets) if MAY_NAME_A_SECRET.search(part) else part for part in parts
            )
    return source


def _parse(source: str) -> ast.Module | None:
    """Return the syntax tree, or None. Escapes are overwritten in place first, since Python warns of invalid ones."""
    try:
        return ast.parse(re.sub(r"\\[^'\"\r\n]", lambda escape: "_" + escape[0][1].replace("\\", "_"), source))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _hide_in_tree(source: str, tree: ast.Module, secrets: list[Secret]) -> str:
    encoded = source.encode()  # since columns count bytes
    line_starts = [0]
    for line in encoded.splitlines(keepends=True):
        line_starts.append(line_starts[-1] + len(line))
    spans = set()
    for name, value in _named_values(tree):
        if not is_secret_name(name):
            continue
        for literal in _literals_in(value):
            start = line_starts[literal.lineno - 1] + literal.col_offset
            end = line_starts[(literal.end_lineno or 1) - 1] + (literal.end_col_offset or 0)
            spans.add((start, end))
            secrets.append(Secret(name, _text_of(literal)))
    pieces = []
    position = 0
    for start, end in sorted(spans):
        if start >= position:  # or else it lies inside the last one
            pieces += [encoded[position:start], f'"{HIDDEN}"'.encode()]
            position = end
    return b"".join([*pieces, encoded[position:]]).decode(errors="replace")


def _named_values(tree: ast.Module) -> Iterator[tuple[str, ast.AST]]:
    """Yield each expression that the code gives to a name, as (name, expression)."""
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    parameters = {
        function.name: [p.arg for p in (*function.args.posonlyargs, *function.args.args) if p.arg != "self"]
        for function in functions
    }
    for node in ast.walk(tree):
        match node:
            case ast.Assign(targets, value):
                for target in targets:
                    yield from _assigned(target, value)
            case ast.AnnAssign() | ast.AugAssign() | ast.NamedExpr() if node.value:
                yield from _assigned(node.target, node.value)
            case ast.keyword(str(name), value):
                yield name, value
            case ast.Compare(left, [ast.Eq() | ast.NotEq()], [right]) if not isinstance(left, ast.Constant):
                yield _name_of(left), right
            case ast.Dict(keys, values):
                yield from ((_name_of(key), value) for key, value in zip(keys, values, strict=True))
            case ast.arguments():
                yield from _defaults(node)
            case ast.List(items) | ast.Tuple(items):
                yield from _after_flags(items)
            case ast.Call():
                yield from _named_in_call(node, parameters)


def _defaults(arguments: ast.arguments) -> Iterator[tuple[str, ast.AST]]:
    """Yield each parameter that has a default, with that default."""
    positional = [*arguments.posonlyargs, *arguments.args]
    for parameter, default in zip(reversed(positional), reversed(arguments.defaults), strict=False):
        yield parameter.arg, default
    for parameter, keyword_default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        if keyword_default:
            yield parameter.arg, keyword_default


def _named_in_call(call: ast.Call, parameters: dict[str, list[str]]) -> Iterator[tuple[str, ast.AST]]:
    """Yield the arguments that a call names by position.

    `parameters` has the parameter names of each function that the source defines.
    """
    function = _name_of(call.func)
    yield from zip(parameters.get(function, ()), call.args, strict=False)
    yield from _after_flags(call.args)
    if function in NAME_THEN_VALUE and len(call.args) > 1:
        yield _text_of(call.args[0]), call.args[1]
    for keyword in call.keywords:
        if keyword.arg == "default":  # as in parser.add_argument("--token", default="...")
            yield from ((_text_of(argument), keyword.value) for argument in call.args)


def _after_flags(words: list[ast.expr]) -> Iterator[tuple[str, ast.AST]]:
    """Yield each flag with the word that follows it, as in ["--token", "..."]."""
    for flag, value in zip(words, words[1:], strict=False):  # noqa: RUF007
        if _text_of(flag).startswith("--") and "=" not in _text_of(flag) and not _text_of(value).startswith("-"):
            yield _text_of(flag), value


def _assigned(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.AST]]:
    """Yield the names and values of an assignment, pairing those of `a, b = x, y`."""
    if not isinstance(target, ast.Tuple | ast.List):
        yield _name_of(target), value
    elif isinstance(value, ast.Tuple | ast.List) and len(value.elts) == len(target.elts):
        for inner_target, inner_value in zip(target.elts, value.elts, strict=True):
            yield from _assigned(inner_target, inner_value)


def _name_of(node: ast.AST | None) -> str:
    """Return the last name in `name`, `x.name`, `"name"` or `x["name"]`, and "" for anything else."""
    match node:
        case ast.Name(name) | ast.Attribute(_, name) | ast.Constant(str(name)):
            return name
        case ast.Subscript(_, ast.Constant(str(name))):
            return name
    return ""


def _text_of(node: ast.AST) -> str:
    """Return the text of a string or bytes literal, and "" for anything else."""
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.Constant(bytes(data)):
            return data.decode(errors="replace")
    return ""


def _literals_in(value: ast.AST) -> Iterator[ast.expr]:
    """Yield the string literals that may become part of an expression's value."""
    pending = [value]
    while pending:
        node = pending.pop()
        match node:
            case ast.JoinedStr():
                yield node
            case ast.Constant() if _text_of(node):
                yield node
            case ast.Lambda():
                pass
            case ast.Subscript(container, _):
                pending.append(container)
            case ast.Call(function, arguments, keywords) if _name_of(function) in LOOKUPS:
                if _name_of(function) != "open":
                    pending += [function, *arguments[1:], *keywords]
            case _:
                pending += ast.iter_child_nodes(node)
