"""Compiled searches in the embedding's scores: a row's best entities, and a vote of an entity's nearest neighbours."""

import numpy as np

from workbench.families.reranker.worker.adjacency import NONE, Adjacency, compiled, find_group, helper, is_in_group

VOTERS = 50  # the nearest entities that have an answer to the query's label
SHARP, BROAD = 0.03, 0.12  # by so much of the cosine, a voter's weight falls to 1/e


@compiled
def keep_best(rows: np.ndarray, first_entity: int, floor: float, shortlists: np.ndarray, count: int) -> None:
    """Put the entities with each row's highest scores above `floor` in the first `count` places of its shortlist."""
    for query in range(len(rows)):
        row, scores = rows[query], np.full(count, floor, np.float32)
        lowest = floor
        for column in range(len(row)):
            if row[column] > lowest:
                insert(scores, shortlists[query], row[column], np.int32(first_entity + column))
                lowest = scores[-1]


@helper
def insert(values: np.ndarray, entities: np.ndarray, value: float, entity: int) -> None:
    """Put an entity in its place in a list of falling values, which drops the last."""
    index = len(values) - 1
    while index and values[index - 1] < value:
        values[index], entities[index] = values[index - 1], entities[index - 1]
        index -= 1
    values[index], entities[index] = value, entity


@compiled
def vote(
    graph: Adjacency, labels: np.ndarray, nearest: np.ndarray, cosines: np.ndarray, shortlists: np.ndarray
) -> np.ndarray:
    """Ask the `nearest` entities of each query's own, nearest first, whether they have each candidate as an answer.

    Return [query, candidate, 3]: the share that do, by sharp and by broad weights, and the highest cosine among those.
    """
    votes = np.zeros((len(labels), shortlists.shape[1], 3), np.float32)
    for query in range(len(labels)):
        voters, highest, all_sharp, all_broad = 0, 0.0, 1e-9, 1e-9
        for index in range(nearest.shape[1]):
            entity, cosine = nearest[query, index], cosines[query, index]
            answers = NONE if entity == NONE else find_group(graph, entity, labels[query])
            if answers == NONE or voters == VOTERS:
                continue
            highest = highest if voters else cosine
            sharp, broad = np.exp((cosine - highest) / SHARP), np.exp((cosine - highest) / BROAD)
            voters, all_sharp, all_broad = voters + 1, all_sharp + sharp, all_broad + broad
            for place in range(shortlists.shape[1]):
                if is_in_group(graph, answers, shortlists[query, place]):
                    votes[query, place, 0] += sharp
                    votes[query, place, 1] += broad
                    votes[query, place, 2] = max(votes[query, place, 2], cosine)
        for place in range(shortlists.shape[1]):
            votes[query, place, 0] /= all_sharp
            votes[query, place, 1] /= all_broad
    return votes
