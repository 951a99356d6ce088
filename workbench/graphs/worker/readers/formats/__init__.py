"""The formats of edges: how each is recognised, and how it is read. The first that fits is taken."""

from collections.abc import Callable
from typing import NamedTuple

from workbench.errors import InputError, suggest
from workbench.graphs.worker.readers.formats import lists, matrices, networks, pajek, plain, rdf, tables
from workbench.graphs.worker.readers.formats.reading import Reading, Source


class Format(NamedTuple):
    title: str
    recognise: Callable[[Source], bool]
    read: Callable[[Source], Reading]
    is_table: bool = False  # whether `columns=` can choose among its columns. Otherwise that means a plain table


FORMATS = {
    "mtx": Format("Matrix Market", matrices.is_matrix_market, matrices.read_matrix_market, is_table=True),
    "konect": Format("KONECT", tables.is_konect, tables.read_konect, is_table=True),
    "graphml": Format("GraphML", networks.is_graphml, networks.read_graphml),
    "gexf": Format("GEXF", networks.is_gexf, networks.read_gexf),
    "gml": Format("GML", networks.is_gml, networks.read_gml),
    "pajek": Format("Pajek", pajek.is_pajek, pajek.read_pajek),
    "ntriples": Format("N-Triples", rdf.is_ntriples, rdf.read_ntriples),
    "turtle": Format("Turtle", rdf.is_turtle, rdf.read_turtle),
    "multiline": Format("NetworkX's multiline adjacency list", networks.is_multiline, networks.read_multiline),
    "edgelist": Format("NetworkX's edge list", networks.is_edgelist, networks.read_edgelist),
    "adjlist": Format("adjacency list", lists.is_adjacency_list, lists.read_adjacency_list),
    "sif": Format("SIF", lists.is_sif, lists.read_sif),
    "dimacs": Format("DIMACS", lists.is_dimacs, lists.read_dimacs),
    "openke": Format("OpenKE", tables.is_openke, tables.read_openke, is_table=True),
    "neo4j": Format("Neo4j's table", tables.is_neo4j, tables.read_neo4j, is_table=True),
    "gephi": Format("Gephi's table", tables.is_gephi, tables.read_gephi, is_table=True),
    "matrix": Format("adjacency matrix", matrices.is_adjacency_matrix, matrices.read_adjacency_matrix),
    "table": Format("", lambda source: True, plain.read_plain, is_table=True),
}


def open_edges(source: Source, name: str | None) -> Reading:
    """`name` is the format that the user named."""
    if name is not None and name not in FORMATS:
        raise InputError(f"format={name!r} is not known, and CSV or TSV needs none. {suggest(name, FORMATS)}")
    if name is None:
        plain.refuse_what_is_no_table(source)
    fitting = (one for one in FORMATS.values() if (one.is_table or source.columns is None) and one.recognise(source))
    chosen = FORMATS[name] if name else next(fitting)
    if not chosen.is_table and source.columns is not None:
        raise InputError(f"format={name!r} says which column is which. Leave columns= out.")
    reading = chosen.read(source)
    reading.table.form = ", ".join(filter(None, [chosen.title, reading.table.form]))
    return reading
