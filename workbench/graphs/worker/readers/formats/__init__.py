"""The formats of edges: how each is recognised, and how it is read. The first that fits is taken."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

from workbench.errors import InputError, suggest
from workbench.graphs.worker.readers import offers
from workbench.graphs.worker.readers.formats import lists, matrices, networks, pajek, plain, rdf, tables
from workbench.graphs.worker.readers.formats.matrix_market import read_matrix_market, read_sparse
from workbench.graphs.worker.readers.formats.reading import EdgeFile, Reading
from workbench.io.questions import Offer, Question
from workbench.io.worker.file_kinds import Kind, kind_of
from workbench.io.worker.xml_files import root_of


class Format(NamedTuple):
    title: str
    read: Callable[[EdgeFile], Reading]
    recognise: Callable[[EdgeFile], bool]
    is_table: bool = False  # whether `columns=` can choose among its columns. Otherwise that means a plain table


TableFormat = partial(Format, is_table=True)


def _starts(pattern: str) -> Callable[[EdgeFile], bool]:
    return lambda file: file.starts(pattern)


def _has_root(element: str) -> Callable[[EdgeFile], bool]:
    return lambda file: root_of(file.source) == element


FORMATS = {
    "mtx": TableFormat("Matrix Market", read_matrix_market, lambda file: kind_of(file.source) is Kind.MATRIX_MARKET),
    "mtx0": TableFormat("Matrix Market", read_matrix_market, lambda file: False),
    "konect": TableFormat("KONECT", tables.read_konect, tables.is_konect),
    "graphml": Format("GraphML", networks.read_graphml, _has_root("graphml")),
    "gexf": Format("GEXF", networks.read_gexf, _has_root("gexf")),
    "gml": Format("GML", networks.read_gml, _starts(r"((creator|version)\s.*\n)*graph\s*\[")),
    "pajek": Format("Pajek", pajek.read_pajek, _starts(r"(\*network.*\n)?\*vertices\s+\d")),
    "turtle": Format("Turtle", partial(rdf.read_rdf, "TURTLE"), rdf.is_turtle),
    "ntriples": Format("N-Triples", partial(rdf.read_rdf, "N_QUADS"), _starts(rdf.TRIPLE)),
    "rdfxml": Format("RDF/XML", partial(rdf.read_rdf, "RDF_XML"), _has_root("RDF")),
    "nodelink": Format("node-link JSON", networks.read_node_link, networks.is_node_link),
    "multiline": Format("NetworkX's multiline adjacency list", networks.read_multiline, _starts(networks.MULTILINE)),
    "edgelist": Format("NetworkX's edge list", networks.read_edgelist, _starts(networks.EDGELIST)),
    "sif": Format("SIF", lists.read_sif, lists.is_sif),
    "adjlist": Format("adjacency list", lists.read_adjacency_list, lists.is_adjacency_list),
    "dimacs": Format("DIMACS", lists.read_dimacs, lambda file: bool(lists.dimacs_sizes(file))),
    "openke": TableFormat("OpenKE", tables.read_openke, tables.is_openke),
    "neo4j": TableFormat("Neo4j's table", tables.read_neo4j, _starts(r"(.*\n){0,9}.*:START_ID")),
    "gephi": TableFormat("Gephi's table", tables.read_gephi, lambda file: tables.gephi_column(file) is not None),
    "matrix": Format("adjacency matrix", matrices.read_adjacency_matrix, matrices.is_adjacency_matrix),
    "table": TableFormat("", plain.read_plain, lambda file: True),
}
OTHER_TEXTS = {
    r">.*\n[A-Z*-]{8,}(\n|$)": "a FASTA file, which holds sequences and no edges. Use wb.read_sequences",
    r"(strict )?(di)?graph\b[^\n,;\t]*\n?\{": "in Graphviz's DOT. Save it as GraphML, or its edges as a table",
    r"<(!doctype html|html)\b": "a web page, as a failed download leaves. Download the file itself",
}
TEXT_OPTIONS = {"header", "delimiter", "encoding", "comment", "quotes"}


def open_edges(file: EdgeFile) -> Reading:
    """Open a file in its format. Each offer of a Question also answers whatever would be asked next."""
    try:
        return _open(file)
    except Question as question:
        completed = [_complete(file, offer) for offer in question.offers]
        in_order = [offer for offers_of_rank in zip_longest(*completed) for offer in offers_of_rank if offer]
        raise Question(question.problem, in_order or question.offers, question.rows) from None


def _open(file: EdgeFile) -> Reading:
    if "shape" in file.source:
        return read_sparse(file)
    if file.format is None:
        for start, what in OTHER_TEXTS.items():
            if file.starts(start):
                raise InputError(f"{file.label} is {what}.")
        candidates = (one for one in FORMATS.values() if one.is_table or file.columns is None)
        chosen = next(one for one in candidates if one.recognise(file))
    elif file.format in FORMATS:
        chosen = FORMATS[file.format]
    else:
        raise InputError(
            f"format={file.format!r} is not known, and CSV or TSV needs none. {suggest(file.format, FORMATS)}"
        )
    if not chosen.is_table and file.columns is not None:
        raise InputError(f"format={file.format!r} says which column is which. Leave columns= out.")
    reading = chosen.read(file)
    reading.table.form = ", ".join(filter(None, [chosen.title, reading.table.form]))
    return reading


def _complete(file: EdgeFile, offer: Offer) -> list[Offer]:
    """Try an offer of options for text, or of a matrix. Return it joined with each further answer that it needs."""
    options: Any = file.source["options"] | offer.arguments
    if offer.arguments == {"format": "adjlist"}:
        return lists.list_offers(file)
    if offer.arguments == {"format": "matrix"}:
        answered = replace(file, format="matrix")
    elif offer.arguments.keys() <= TEXT_OPTIONS and options != file.source["options"]:
        answered = replace(file, source={**file.source, "options": options})
    else:
        return [offer]
    try:
        reading = open_edges(answered)
    except Question as question:
        further = list(question.offers)
    except InputError:
        return []
    else:
        is_settled = file.has_types or file.earlier or not reading.is_plain
        further = [] if is_settled else offers.doubts_about_types(reading.table, reading.roles, reading.columns)
    return [Offer(f"{offer.meaning}; {more.meaning}", offer.arguments | more.arguments) for more in further] or [offer]
