"""Read edges as a user would, and answer the reader's questions."""

import warnings

import pytest

import workbench as wb
from workbench.io.questions import Question


def attempt(*args, **options):
    """Return the graph or None, and the text of the error or of each warning."""
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        try:
            return wb.read_edges(*args, **options), [str(warning.message) for warning in caught]
        except wb.InputError as error:
            return None, [str(error)]


def unasked(*args, **options):
    """Return the graph, which must come with no question and no warning."""
    graph, said = attempt(*args, **options)
    assert not said, said[0]
    return graph


def asked(*args, **options):
    """Return the Question that the call must raise."""
    with pytest.raises(Question) as caught:
        wb.read_edges(*args, **options)
    assert caught.value.offers
    return caught.value


def answers(question, *args, **options):
    """Return the graph that each offer gives. None may lead to an error, or to another question."""
    graphs = []
    for offer in question.offers:
        graph, said = attempt(*args, **{**options, **offer.arguments})
        assert graph, f"{offer.arguments} gave {said[0]}"
        graphs.append(graph)
    return graphs


def offered(*args, **options):
    """Return the graph of each offer of the Question that the call must raise."""
    return answers(asked(*args, **options), *args, **options)


def rows_of(graph, split="train"):
    edges = graph.edges(split)
    columns = [column for column in ("head", "relation", "tail", "weight") if column in edges]
    return sorted(edges[columns].itertuples(index=False, name=None))


def sizes(graph):
    return graph.num_entities, graph.num_relations, graph.num_edges["train"]
