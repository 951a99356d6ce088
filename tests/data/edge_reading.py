"""Read edges as a user would, and answer the reader's questions."""

import warnings

import workbench as wb
from workbench.io.questions import offers_in


def attempt(*args, **options):
    """The graph or None, and the text of the error or the warnings."""
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        try:
            return wb.read_edges(*args, **options), [str(warning.message) for warning in caught]
        except wb.InputError as error:
            return None, [str(error)]


def unasked(*args, **options):
    graph, said = attempt(*args, **options)
    assert not said
    return graph


def answers(said, *args, **options):
    """The graph that each offer gives. None may lead to an error, or to the same question."""
    found = []
    for text in said:
        for offer in offers_in(text):
            graph, again = attempt(*args, **{**options, **offer.arguments})
            assert graph, f"{offer.arguments} gave {again}"
            assert text not in again
            found.append(graph)
    return found


def rows_of(graph, split="train"):
    edges = graph.edges(split)
    columns = [column for column in ("head", "relation", "tail", "weight") if column in edges]
    return sorted(edges[columns].itertuples(index=False, name=None))


def sizes(graph):
    return graph.num_entities, graph.num_relations, graph.num_edges["train"]
