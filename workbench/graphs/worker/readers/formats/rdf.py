"""RDF, as N-Triples, N-Quads or Turtle. An IRI is named without its brackets, and a literal with its quotes."""

from collections.abc import Iterator, Sequence
from typing import Any

from workbench.errors import InputError
from workbench.graphs.worker.readers.formats.reading import EdgeRows, Reading, Source
from workbench.io.worker.streams import PiecesAsFile, TextStream


def is_ntriples(source: Source) -> bool:
    is_triple = source.starts(r"(<[^>\s]*>|_:\S+)\s*<[^>\s]*>\s*\S.*\.\s*(#.*)?(\n|$)")
    return is_triple and not source.has_suffix("ttl")


def is_turtle(source: Source) -> bool:
    return source.starts(r"@?(prefix\s+\S*:|base)\s*<") or (source.has_suffix("ttl") and source.starts(r"<|_:"))


def read_ntriples(source: Source) -> Reading:
    return _read(source.stream(), "N_QUADS")


def read_turtle(source: Source) -> Reading:
    return _read(source.stream(), "TURTLE")


def _read(stream: TextStream, syntax: str) -> Reading:
    return EdgeRows(_triples(stream, syntax), stream, "triple").as_reading(directed=True)


def _triples(stream: TextStream, syntax: str) -> Iterator[tuple[int, Sequence[str]]]:
    from pyoxigraph import NamedNode, RdfFormat, parse

    def name(term: Any) -> str:
        return term.value if isinstance(term, NamedNode) else str(term)

    file: Any = PiecesAsFile(stream.pieces())
    try:
        for place, quad in enumerate(parse(file, getattr(RdfFormat, syntax), lenient=True), 1):
            yield place, (name(quad.subject), quad.predicate.value, name(quad.object))
    except SyntaxError as error:
        problem = f"{stream.label}, line {error.lineno}: {error.msg[:200]}. Mend or remove the line."
        raise file.error or InputError(problem) from None
    if file.error:
        raise file.error
