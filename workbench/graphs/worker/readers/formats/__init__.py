"""The formats of edges: how each is recognised, and how it is read. The first that fits is taken."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

from workbench.errors import InputError, suggest
from workbench.graphs.worker.readers import offers
from workbench.graphs.worker.readers.formats import lists, matrices, matrix_market, networks, pajek, plain, rdf, tables
from workbench.graphs.worker.readers.formats.reading import EdgeFile, Reading
from workbench.io.questions import Offer, Question


class Format(NamedTuple):
    title: str
    recognise: Callable[[EdgeFile], bool]
    read: Callable[[EdgeFile], Reading]
    is_table: bool = False  # whether `columns=` can choose among its columns. Otherwise that means a plain table


FORMATS = {
    "mtx": Format("Matrix Market", matrix_market.is_matrix_market, matrix_market.read_matrix_market, is_table=True),
    "mtx0": Format("Matrix Market", lambda file: False, matrix_market.read_matrix_market, is_table=True),
    "konect": Format("KONECT", tables.is_konect, tables.read_konect, is_table=True),
    "graphml": Format("GraphML", networks.is_graphml, networks.read_graphml),
    "gexf": Format("GEXF", networks.is_gexf, networks.read_gexf),
    "gml": Format("GML", networks.is_gml, networks.read_gml),
    "pajek": Format("Pajek", pajek.is_pajek, pajek.read_pajek),
    "ntriples": Format("N-Triples", rdf.is_ntriples, partial(rdf.read_rdf, "N_QUADS")),
    "turtle": Format("Turtle", rdf.is_turtle, partial(rdf.read_rdf, "TURTLE")),
    "rdfxml": Format("RDF/XML", rdf.is_rdf_xml, partial(rdf.read_rdf, "RDF_XML")),
    "nodelink": Format("node-link JSON", networks.is_node_link, networks.read_node_link),
    "multiline": Format("NetworkX's multiline adjacency list", networks.is_multiline, networks.read_multiline),
    "edgelist": Format("NetworkX's edge list", networks.is_edgelist, networks.read_edgelist),
    "sif": Format("SIF", lists.is_sif, lists.read_sif),
    "adjlist": Format("adjacency list", lists.is_adjacency_list, lists.read_adjacency_list),
    "dimacs": Format("DIMACS", lists.is_dimacs, lists.read_dimacs),
    "openke": Format("OpenKE", tables.is_openke, tables.read_openke, is_table=True),
    "neo4j": Format("Neo4j's table", tables.is_neo4j, tables.read_neo4j, is_table=True),
    "gephi": Format("Gephi's table", tables.is_gephi, tables.read_gephi, is_table=True),
    "matrix": Format("adjacency matrix", matrices.is_adjacency_matrix, matrices.read_adjacency_matrix),
    "table": Format("", lambda source: True, plain.read_plain, is_table=True),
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
        return matrix_market.read_sparse(file)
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
