"""What NetworkX reads: GraphML, GEXF, GML, and its own lists with attributes."""

import io
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from workbench.errors import InputError
from workbench.graphs.in_memory import gather_nodes
from workbench.graphs.worker.readers.column_names import named_roles
from workbench.graphs.worker.readers.formats.lists import dialect_of
from workbench.graphs.worker.readers.formats.reading import EdgeRows, Reading, Source, numbered_lines
from workbench.io.worker.streams import TextStream
from workbench.io.worker.table import SAMPLE_ROWS
from workbench.units import MB, show_bytes

MOST_BYTES = 32 * MB  # NetworkX holds such a file whole, in about twenty times its size


def is_graphml(source: Source) -> bool:
    return source.starts("<") and any("<graphml" in line for line in source.lines[:200])


def read_graphml(source: Source) -> Reading:
    import networkx as nx

    def parse(text: str) -> Any:
        return nx.parse_graphml(text, force_multigraph=True)

    return _read_whole(source, "GraphML", "networkx.read_graphml", parse)


def is_gexf(source: Source) -> bool:
    return source.starts("<") and any("<gexf" in line for line in source.lines[:200])


def read_gexf(source: Source) -> Reading:
    import networkx as nx

    return _read_whole(source, "GEXF", "networkx.read_gexf", lambda text: nx.read_gexf(io.StringIO(text)))


def is_gml(source: Source) -> bool:
    return source.starts(r"((creator|version)\s.*\n)*graph\s*\[")


def read_gml(source: Source) -> Reading:
    """Nodes are named by their labels if each has its own, and otherwise by their ids."""
    import networkx as nx

    def parse(text: str) -> Any:
        if not re.search(r"\bmultigraph\s+1", text):  # NetworkX would refuse an edge that is listed twice
            text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", text, count=1)
        graph = nx.parse_gml(text, label=None)
        labels = {node: str(label) for node, label in graph.nodes(data="label") if label not in (None, "")}
        if len(set(labels.values())) < len(graph):
            return graph
        for node in graph:
            del graph.nodes[node]["label"]
        return nx.relabel_nodes(graph, labels)

    return _read_whole(source, "GML", "networkx.read_gml", parse)


def is_multiline(source: Source) -> bool:
    return source.starts(r"(\S+ 0\n)*\S+ \d+\n\S+ \{.*\}(\n|$)")


def read_multiline(source: Source) -> Reading:
    import networkx as nx

    def parse(text: str) -> Any:
        return nx.parse_multiline_adjlist(iter(text.splitlines()), create_using=nx.MultiDiGraph)

    reading = _read_whole(source, "multiline adjacency list", "networkx.read_multiline_adjlist", parse)
    reading.directed = None
    return reading


def _read_whole(source: Source, title: str, reader: str, parse: Callable[[str], Any]) -> Reading:
    stream, text = source.stream(may_be_xml=True), bytearray()
    for piece in stream.pieces():
        text += piece
        if len(text) > MOST_BYTES:
            raise InputError(
                f"{source.label} is over the limit of {show_bytes(MOST_BYTES)} for {title}, which is read whole. "
                f"If you have the memory, give {reader}(path) in its place. Otherwise save its edges as a table."
            )
    try:
        with warnings.catch_warnings(action="ignore"):
            graph = parse(text.decode().lstrip())
    except MemoryError:
        raise
    except Exception as error:  # NetworkX raises what its parsers raise
        raise InputError(f"{source.label} is not whole {title} ({str(error)[:200]}). Save it again.") from None
    listed = list(graph.edges(data=True))
    edges = EdgeRows(_edges(iter(listed), _attributes(listed)), stream, "edge")
    edges.unused = sorted({key for *_, data in listed for key in data} - {*_attributes(listed), "id"})
    nodes = gather_nodes(graph, source.scratch) | {"label": source.label, "form": "its nodes"}
    return edges.as_reading(directed=graph.is_directed(), nodes=nodes if len(graph) else None)


def _attributes(edges: list[tuple[Any, Any, dict[str, Any]]]) -> tuple[str | None, str]:
    """Which are the relation and the weight. A label that few edges share is a caption."""
    keys = list(dict.fromkeys(str(key) for *_, data in edges for key in data))
    are_shared = [k for k in keys if len({str(data.get(k)) for *_, data in edges}) <= max(10, len(edges) / 2)]
    relation = named_roles([*are_shared, "_x"]).get("relation")
    weight = next((key for word in ("weight", "value") for key in keys if key.lower() == word), "weight")
    return None if relation is None else are_shared[relation], weight


def _edges(edges: Iterator[Any], attributes: tuple[str | None, str]) -> Iterator[tuple[int, Sequence[str]]]:
    relation, weight = attributes
    for place, (head, tail, data) in enumerate(edges, 1):
        yield place, (str(head), str(data.get(relation, "")), str(tail), str(data.get(weight, "")))


def is_edgelist(source: Source) -> bool:
    return source.starts(r"""[^{\n]+[\s,;|]"?\{('.*|)\}"?(\n|$)""")


def read_edgelist(source: Source) -> Reading:
    """A part at a time, so that there is no limit."""
    stream = source.stream()
    parsed = _parsed_edges(source, stream)
    first = list(islice(parsed, SAMPLE_ROWS))
    edges = EdgeRows(_edges((edge for part in (first, parsed) for edge in part), _attributes(first)), stream, "edge")
    edges.unused = sorted({str(key) for *_, data in first for key in data} - set(_attributes(first)))
    return edges.as_reading()


def _parsed_edges(source: Source, stream: TextStream) -> Iterator[Any]:
    import networkx as nx

    dialect = dialect_of([line.partition("{")[0] for line in source.body], source.options)

    def tabbed(place: int, line: str) -> str:
        names, brace, rest = re.sub(r"np\.\w+\((.*?)\)", r"\1", line).partition("{")  # as NumPy shows its numbers
        if len(ends := list(filter(None, dialect.split(names.removesuffix('"'))))) != 2:
            raise InputError(
                f"{source.label}, line {place:,} is not two names and their attributes: {line[:120]!r}. If names have "
                'spaces, write the file with networkx.write_edgelist(graph, path, delimiter="\\t").'
            )
        return "\t".join([*ends, brace + rest.removesuffix('"')])

    lines = numbered_lines(stream, ("#",))
    while part := [tabbed(*line) for line in islice(lines, 20_000)]:
        try:
            yield from nx.parse_edgelist(part, None, "\t", nx.MultiDiGraph).edges(data=True)
        except TypeError as error:
            raise InputError(f"{source.label} is not a whole edge list ({str(error)[:200]}). Mend that line.") from None
