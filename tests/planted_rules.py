"""A graph with planted rules, and a quick reranker of it."""

import numpy as np
import pandas as pd

import workbench as wb

PEOPLE, CITIES, COUNTRIES = 600, 120, 12


def facts(seed=0):
    """Nine in ten people are citizens of the country of the city they were born in, and marriage is mutual."""
    rng = np.random.default_rng(seed)
    edges = [(f"city{city}", "lies in", f"country{city % COUNTRIES}") for city in range(CITIES)]
    for person, city in enumerate(rng.integers(CITIES, size=PEOPLE)):
        country = city % COUNTRIES if rng.random() < 0.9 else rng.integers(COUNTRIES)
        edges += [(f"p{person}", "born in", f"city{city}"), (f"p{person}", "citizen of", f"country{country}")]
        edges.append((f"p{person}", "married to", f"p{person ^ 1}"))
    return pd.DataFrame(edges, columns=["head", "relation", "tail"]).sample(frac=1, random_state=seed)


def split_by_edge(edges, held_out=200, **options):
    return wb.read_edges(edges[2 * held_out :], valid=edges[:held_out], test=edges[held_out : 2 * held_out], **options)


def reranked(graph, embedding=None, **settings):
    """A run over an embedding that has learnt little, so that the rules have work to do."""
    embedding = wb.train(graph, embedding or wb.Embedding(dim=8, epochs=3, seed=0), threads=1).result()
    return wb.train(graph, wb.Reranker(**{"seed": 0, "candidates": 30, **settings}), init=embedding, threads=1).wait()
