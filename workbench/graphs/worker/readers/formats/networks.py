"""Formats in which nodes and edges have attributes: GraphML, GEXF, GML, node-link JSON, and NetworkX's lists."""

import ast
import io
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from workbench.errors import InputError
from workbench.graphs.worker.readers.column_names import named_roles
from workbench.graphs.worker.readers.formats.reading import EdgeFile, EdgeRows, Reading
from workbench.graphs.worker.readers.formats.tables import is_relation_name
from workbench.io import sources
from workbench.io.source import Source
from workbench.io.worker.json_files import read_json_document
from workbench.io.worker.limits import check_declared
from workbench.io.worker.lines import Line, Lines, first_text, open_text, ragged_delimiter, read_lines
from workbench.io.worker.numbers import is_number
from workbench.io.worker.table import SAMPLE_ROWS
from workbench.io.worker.xml_files import open_xml
from workbench.store.files import Json
from workbench.units import MB, show_bytes

MOST_BYTES = 32 * MB  # NetworkX holds such a file whole, in about twenty times its size
MOST_NAMED = 20  # of the attributes that are left out
WEIGHT_WORDS = ("weight", "value", "count", "score", "rating")
MULTILINE = r"(\S+ 0\n)*\S+ \d+\n\S+ \{.*\}(\n|$)"
EDGELIST = r"""[^{\n]+[\s,;|]"?\{('.*|)\}"?(\n|$)"""
Edge = tuple[Any, Any, Json]  # head, tail and attributes


def read_graphml(file: EdgeFile) -> Reading:
    return _read_whole(file, "GraphML", "read_graphml", lambda nx, text: nx.parse_graphml(text, force_multigraph=True))


def read_gexf(file: EdgeFile) -> Reading:
    def parse(nx: Any, text: str) -> Any:
        # Gephi's releases spell the namespace in several ways, and NetworkX knows one for each version.
        text = re.sub(r"""(xmlns=["'])https?://(www\.)?gexf\.net/1\.\d(draft)?/?""", r"\1http://gexf.net/1.3", text)
        return nx.read_gexf(io.StringIO(text))

    return _read_whole(file, "GEXF", "read_gexf", parse)


def read_gml(file: EdgeFile) -> Reading:
    """Nodes are named by their labels if each has its own, and otherwise by their ids."""

    def parse(nx: Any, text: str) -> Any:
        if not re.search(r"\bmultigraph\s+1", text):  # NetworkX would refuse an edge that is listed twice
            text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", text, count=1)
        graph = nx.parse_gml(text, label=None)
        labels = {node: str(label) for node, label in graph.nodes(data="label") if label not in (None, "")}
        if len(set(labels.values())) < len(graph):
            return graph
        for node in graph:
            del graph.nodes[node]["label"]
        return nx.relabel_nodes(graph, labels)

    return _read_whole(file, "GML", "read_gml", parse)


def read_multiline(file: EdgeFile) -> Reading:
    def parse(nx: Any, text: str) -> Any:
        return nx.parse_multiline_adjlist(io.StringIO(text), create_using=nx.MultiDiGraph)

    return replace(_read_whole(file, "multiline adjacency list", "read_multiline_adjlist", parse), directed=None)


def _read_whole(file: EdgeFile, format_name: str, reader: str, parse: Callable[[Any, str], Any]) -> Reading:
    """`parse` is given NetworkX and the text. `reader` is the function with which the user can load a larger file."""
    import networkx

    is_checked_as_xml = format_name in ("GraphML", "GEXF") and file.source["size"] <= MOST_BYTES
    with open_xml(file.source) if is_checked_as_xml else open_text(file.source) as opened:
        text = opened.read(MOST_BYTES + 1)
    if max(len(text), file.source["size"]) > MOST_BYTES:
        raise InputError(
            f"{file.label} is over the limit of {show_bytes(MOST_BYTES)} for {format_name}, which is read whole. "
            f"If you have the memory, give networkx.{reader}(path) in its place. Or save its edges as a table."
        )
    try:
        with warnings.catch_warnings(action="ignore"):
            graph = parse(networkx, text)
    except MemoryError:
        raise
    except Exception as error:  # NetworkX raises whatever its parsers do
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)[:200]
        raise InputError(f"{file.label} is malformed or truncated {format_name} ({cause}). Save it again.") from None
    edges = list(graph.edges(data=True))
    nodes = _node_table(file, dict(graph.nodes(data=True)), graph.graph.get("node_default", {}))
    rows = _edge_rows(edges, enumerate(edges, 1), file, graph.graph.get("edge_default", {}))
    return rows.as_reading(directed=graph.is_directed(), nodes=nodes)


def is_node_link(file: EdgeFile) -> bool:
    lists = r'"nodes"\s*:\s*\[\s*[{\]]|"(links|edges)"\s*:\s*\[\s*\{[^{}]*"source"'
    return bool(re.match(rf"(?s)\s*\{{.*({lists})", first_text(file.source)))


def read_node_link(file: EdgeFile) -> Reading:
    """As NetworkX and D3 write it. An edge gives its ends by the nodes' ids, or else by their positions in the list."""
    document = read_json_document(file.source)
    try:
        nodes = [dict(node) for node in document.get("nodes", [])]
        links = document["links" if "links" in document else "edges"]
        edges = [(link.pop("source"), link.pop("target"), link) for link in links]
    except (LookupError, TypeError, ValueError, AttributeError):
        raise InputError(
            f'{file.label} is not node-link JSON, which lists "nodes", and "links" or "edges" that each have a '
            '"source" and a "target". Load it with NetworkX (adjacency_graph or cytoscape_graph), and give the graph.'
        ) from None
    unique = (key for key in ("id", "name", "label") if len({str(n[key]) for n in nodes if key in n}) == len(nodes))
    key = next(unique, "")
    names = [str(node.pop(key, position)) for position, node in enumerate(nodes)]
    ends = [end for head, tail, _ in edges for end in (head, tail)]
    unlisted = set(map(str, ends)).difference(names)
    if (unlisted or key != "id") and all(type(end) is int and 0 <= end < len(nodes) for end in ends):
        edges = [(names[head], names[tail], attributes) for head, tail, attributes in edges]
    elif unlisted and nodes:
        raise InputError(
            f'{file.label} has an edge at {min(unlisted)[:80]!r}, which is not among its "nodes". Give each node an '
            '"id" of its own, and use those as "source" and "target".'
        )
    directed = document["directed"] if isinstance(document.get("directed"), bool) else None
    node_table = _node_table(file, dict(zip(names, nodes, strict=True)), {})
    return _edge_rows(edges, enumerate(edges, 1), file, {}).as_reading(directed=directed, nodes=node_table)


def read_edgelist(file: EdgeFile) -> Reading:
    """Each line has two names and a dict. The file is streamed, so it has no limit."""
    lines = read_lines(file.source, ("#",))
    edges = _listed_edges(lines, ragged_delimiter(file.source, [line.partition("{")[0] for line in file.body]))
    first = list(islice(edges, SAMPLE_ROWS))
    return _edge_rows([edge for _, edge in first], chain(first, edges), lines, {}).as_reading()


def _listed_edges(lines: Lines, delimiter: str) -> Iterator[tuple[int, Edge]]:
    for number, text in lines:
        names, brace, rest = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", text).partition("{")  # as NumPy shows its numbers
        try:
            head, tail = filter(None, Line(number, names.removesuffix('"')).fields(delimiter))
            attributes = dict(ast.literal_eval(brace + rest.removesuffix('"'))) if brace else {}
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):  # the last two for deep nesting
            raise lines.fault(
                number,
                f"{text[:120]!r} is not two names and their attributes. If names have spaces, write the file with "
                'networkx.write_edgelist(graph, path, delimiter="\\t").',
            ) from None
        yield number, (head, tail, attributes)


def _edge_rows(
    sample: list[Edge], edges: Iterable[tuple[int, Edge]], origin: EdgeFile | Lines, defaults: Json
) -> EdgeRows:
    """Choose from the sample which attributes are the relation and the weight, and return all the edges as rows."""
    values: dict[Any, set[str]] = defaultdict(set, {name: set() for name in defaults})
    for *_, attributes in sample:
        for name, value in attributes.items():
            values[str(name)].add(str(value) if name != "id" else "")
    # A label that few edges share is a caption, and no relation.
    shared = [name for name in values if is_relation_name(name) and len(values[name]) <= max(10, len(sample) / 2)]
    relation = shared[named_roles([*shared, "unused"])["relation"]] if shared else ""
    named = (name for word in WEIGHT_WORDS for name in values if name.lower() == word)
    weight = next((name for name in named if name.lower() == "weight" or all(map(_is_amount, values[name]))), "weight")

    def text(attributes: Json, name: str) -> str:
        value = attributes.get(name, defaults.get(name))
        return "" if value is None else str(value)

    rows = ((place, (str(h), text(data, relation), str(t), text(data, weight))) for place, (h, t, data) in edges)
    table = EdgeRows(rows, origin, "line" if isinstance(origin, Lines) else "edge")
    table.unused = sorted(values.keys() - {relation, weight, "id", "key"})[:MOST_NAMED]
    return table


def _is_amount(text: str) -> bool:
    return is_number(text) and not text.startswith("-")


def _node_table(file: EdgeFile, nodes: dict[Any, Json], defaults: Json) -> Source | None:
    """Return a table with a row for each node, and a column for each attribute."""
    import pandas as pd

    if not nodes:
        return None
    num_columns = len({*defaults, *chain.from_iterable(nodes.values())})
    check_declared(file.source, 8 * len(nodes) * num_columns, f"{num_columns:,} attributes of {len(nodes):,} nodes")
    frame = pd.DataFrame([defaults | attributes for attributes in nodes.values()], dtype=object)
    frame.insert(0, "node", list(map(str, nodes)), allow_duplicates=True)
    table = sources.stage(frame, file.scratch / f"{file.source['digest']}.parquet", file.label)
    return {**table, "form": "its nodes", "options": {"key": 0}}
