"""RDF, as Oxigraph parses it. An IRI is named without its brackets, and a literal with its quotes."""

import re
from collections.abc import Iterator
from typing import Any

from workbench.errors import InputError
from workbench.graphs.worker.readers.formats.reading import EdgeFile, EdgeRows, PlacedRow, Reading
from workbench.io.worker.lines import open_text, read_lines
from workbench.io.worker.xml_files import DEEPEST_NESTING, open_xml

TRIPLE = r"(<[^>\s]*>|_:\S+)\s*<[^>\s]*>\s*\S.*\.\s*(#.*)?(\n|$)"


def is_turtle(file: EdgeFile) -> bool:
    return file.starts(r"@?(prefix\s+\S*:|base)\s*<") or (file.has_suffix("ttl") and file.starts(r"<|_:"))


def read_rdf(syntax: str, file: EdgeFile) -> Reading:
    """`syntax` is the name of one of Oxigraph's formats, such as "TURTLE"."""
    # Oxigraph crashes on triples within triples, if they go deep. XML has its own check.
    for piece in read_lines(file.source).pieces() if syntax != "RDF_XML" else ():
        if b"<<(" in piece and b"<<(" * DEEPEST_NESTING in b"".join(re.findall(rb"<<\(|\)>>", piece)):
            raise InputError(
                f"{file.label} has triples nested deeper than the limit of {DEEPEST_NESTING}. Remove them."
            )
    return EdgeRows(_triples(syntax, file), file, "triple").as_reading(directed=True)


def _triples(syntax: str, file: EdgeFile) -> Iterator[PlacedRow]:
    from pyoxigraph import NamedNode, RdfFormat, parse

    def name(term: Any) -> str:
        return term.value if isinstance(term, NamedNode) else str(term)

    with open_xml(file.source) if syntax == "RDF_XML" else open_text(file.source) as text:
        try:
            for place, quad in enumerate(parse(text, getattr(RdfFormat, syntax), lenient=True), 1):
                yield place, (name(quad.subject), quad.predicate.value, name(quad.object))
        except SyntaxError as error:
            where = f"{file.label}, line {error.lineno:,}" if error.lineno else file.label
            raise InputError(f"{where}: {error.msg[:200]}. Fix or remove that statement.") from None
