"""XML for a library to parse, checked first against the limits on nesting and on entities."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO
from xml.parsers import expat

from workbench.errors import InputError
from workbench.io.options import checked_encoding
from workbench.io.source import Source
from workbench.io.worker.lines import first_text, open_text
from workbench.units import MB

DEEPEST_NESTING = 200
LONGEST_ENTITY = 500  # a reference has three characters or more, so this keeps within the limit on expansion
LONGEST_PROLOG = MB
DECLARATION = re.compile(r"\s*(<\?xml\s[^>]*>)?")
ENCODING = re.compile(r"""(?i)\s*<\?xml[^>]*encoding=["'](?!utf|us-ascii|iso-8859-1["'])([\w-]+)""")
ROOT = re.compile(r"(?s)(?:\s|<\?.*?\?>|<!--.*?-->|<![^<>]*>?|\]\s*>)*+<(?:[\w.-]+:)?([\w.-]+)[\s>]")
ENTITY = re.compile(r"""<!ENTITY\s+([^\s%]+)\s+("[^"]*"|'[^']*')""")


def root_of(source: Source) -> str | None:
    """Return the name of the root element without its prefix, or None if the file does not start as XML does."""
    tags = ROOT.match(first_text(source))
    return tags[1] if tags else None


@contextmanager
def open_xml(source: Source) -> Iterator[TextIO]:
    """Open well-formed XML just after its declaration, whose encoding no longer holds once the text is decoded."""
    source = _with_declared_encoding(source)
    with open_text(source) as text:
        top = text.read(LONGEST_PROLOG)
        start = len(next(DECLARATION.finditer(top))[0])
        _check_entities(source["label"], top)
        _check_elements(source["label"], "\n" * top.count("\n", 0, start) + top[start:], text)
    with open_text(source) as text:
        text.read(start)
        yield text


def _with_declared_encoding(source: Source) -> Source:
    """Believe the declaration, unless it is UTF or Latin-1: scripts declare those whatever they write."""
    declared = ENCODING.match(first_text(source))
    if declared and "encoding" not in source["options"]:
        with suppress(InputError):
            return {**source, "options": source["options"] | {"encoding": checked_encoding(declared[1]) or ""}}
    return source


def _check_entities(label: str, top: str) -> None:
    """Allow short entities, with which ontologies abbreviate addresses, and no other kind."""
    entities = ENTITY.findall(top)
    lengths = {name: LONGEST_ENTITY for name, _ in entities}  # one that is used before it is declared is too long
    for name, value in entities:
        lengths[name] = len(value) + sum(lengths.get(used, 0) for used in re.findall(r"&([^&;]+);", value))
    is_plain = len(lengths) == top.count("<!ENTITY") and "<!ATTLIST" not in top
    if not is_plain or max(lengths.values(), default=0) > LONGEST_ENTITY:
        raise InputError(
            f"{label} declares XML entities that are external, or that expand beyond the limit of {LONGEST_ENTITY} "
            "characters, or it declares lists of attributes. Write their text in place, and remove the <!DOCTYPE ...>."
        )


def _check_elements(label: str, top: str, rest: TextIO) -> None:
    parser, depth, has_root = expat.ParserCreate(), 0, False

    def enter(*_: object) -> None:
        nonlocal depth, has_root
        depth, has_root = depth + 1, True
        if depth > DEEPEST_NESTING:
            raise expat.ExpatError(f"it is nested deeper than the limit of {DEEPEST_NESTING}")

    def leave(_: str) -> None:
        nonlocal depth
        depth -= 1

    parser.StartElementHandler, parser.EndElementHandler, parser.ordered_attributes = enter, leave, True
    try:
        parser.Parse(top)
        if not has_root:  # so that all declarations of entities were in `top`
            raise expat.ExpatError("no element is found at its top")
        for piece in iter(lambda: rest.read(MB), ""):
            parser.Parse(piece)
        parser.Parse("", True)
    except expat.ExpatError as error:
        where, cause = f"{label}, line {parser.CurrentLineNumber:,}", str(error).partition(":")[0]
        raise InputError(f"{where}: the XML is malformed or truncated ({cause}). Fix it, or save it again.") from None
