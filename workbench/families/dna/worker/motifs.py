"""Interpret the filters of a network's first layer as motifs, as Basset does.

A filter's sites are the windows of sequence that activate it strongly. Its motif is the position probability matrix of
those sites: [width, 4] shares of A, C, G and T.

Codes are bases as small numbers: 0 to 3 are A, C, G and T, and 4 is unknown.
"""

import json
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch

from workbench.families.dna import calls
from workbench.families.dna.worker.codes import BASES, ONE_HOT, UNKNOWN, StoredSequences, decode
from workbench.families.dna.worker.network import ROWS_AT_ONCE, Network, stored_network
from workbench.io.source import Source
from workbench.io.worker.motif_formats import read_motifs
from workbench.models.calls import ModelFiles
from workbench.store.files import Json

MAX_SCANNED_BASES = 1_000_000
INFLUENCE_MULTIPLICATIONS = 2e11  # some seconds of work, which decides how many sequences influence is measured on
MIN_BITS = 0.2  # positions at a motif's ends with less information are trimmed
CONSENSUS_SHARE = 0.45  # a consensus has N where no base has more than this share
MEME_HEADER = """MEME version 4

ALPHABET= ACGT

strands: + -

Background letter frequencies
A 0.25 C 0.25 G 0.25 T 0.25
"""


class FilterMotifs(NamedTuple):
    """The motif of each filter, and its effect on the predictions."""

    matrices: list[np.ndarray]  # [width, 4], without the uninformative positions at either end
    num_sites: np.ndarray
    influence: np.ndarray  # [filters, targets]: the change in predictions when a filter is held at its mean


def _activations(network: Network, codes: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield blocks of sequences, each with its [n, positions, filters] activations in the first layer."""
    for start in range(0, len(codes), ROWS_AT_ONCE):
        block = codes[start : start + ROWS_AT_ONCE]
        with torch.no_grad():
            scanned = network.first.scan(network.one_hot(block))
        yield block, scanned.relu()[:, :, 0].permute(0, 2, 1).cpu().numpy()


def _site_thresholds(network: Network, codes: np.ndarray) -> np.ndarray:
    """Return for each filter the activation that is halfway from its mean to its maximum."""
    block_sums = []
    block_maxima = []
    for _, activations in _activations(network, codes):
        block_sums.append(activations.mean(axis=1).sum(axis=0))
        block_maxima.append(activations.max(axis=(0, 1)))
    means = np.sum(block_sums, axis=0) / len(codes)
    return (means + np.max(block_maxima, axis=0)) / 2


def count_sites(network: Network, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the filters' [filters, width, 4] probability matrices in these sequences, and their numbers of sites."""
    thresholds = _site_thresholds(network, codes)
    num_filters = len(thresholds)
    width = network.first.size
    stride = network.first.conv.stride[1]
    counts = np.ones((num_filters, width, 4))  # a pseudocount for each base
    num_sites = np.zeros(num_filters, int)
    for block, activations in _activations(network, codes):
        rows, positions, filters = np.nonzero(activations > thresholds)
        padded = np.pad(block, ((0, 0), ((width - 1) // 2, width // 2)), constant_values=UNKNOWN)
        sites = padded[rows[:, None], stride * positions[:, None] + np.arange(width)]
        # Count by filter, position in the site, and code. An unknown base then adds a quarter to each of the four.
        flat_indices = (filters[:, None] * width + np.arange(width)) * len(BASES) + sites
        code_counts = np.bincount(flat_indices.ravel(), minlength=num_filters * width * len(BASES))
        counts += code_counts.reshape(num_filters, width, len(BASES)) @ ONE_HOT
        num_sites += np.bincount(filters, minlength=num_filters)
    return counts / counts.sum(axis=2, keepdims=True), num_sites


def bits(matrices: np.ndarray) -> np.ndarray:
    """Return the information content of each position of one probability matrix or several, from 0 to 2."""
    return 2 + (matrices * np.log2(matrices)).sum(axis=-1)


def _trimmed(matrix: np.ndarray) -> np.ndarray:
    informative = np.flatnonzero(bits(matrix) >= MIN_BITS)
    return matrix[informative[0] : informative[-1] + 1] if len(informative) else matrix


def _consensus(matrix: np.ndarray) -> str:
    codes = np.where(matrix.max(axis=1) > CONSENSUS_SHARE, matrix.argmax(axis=1), UNKNOWN)
    return decode(codes[None])[0]


@torch.no_grad()
def _influence(network: Network, codes: np.ndarray) -> np.ndarray:
    """Return [filters, targets]: the root mean square change in predictions when a filter is held at its mean."""
    cost_per_sequence = network.multiplications * network.first.conv.out_channels
    num_sequences = int(np.clip(INFLUENCE_MULTIPLICATIONS / cost_per_sequence, 16, 512))
    pooled = network.first(network.one_hot(codes[:num_sequences]))

    def predict() -> torch.Tensor:
        _, outputs = network.after_first(pooled)
        return network.activate(outputs)

    unchanged = predict()
    changes = []
    for channel in pooled.unbind(dim=1):  # these are views, so writing to one changes `pooled`
        original = channel.clone()
        channel.fill_(original.mean())
        changes.append((predict() - unchanged).square().mean(dim=0).sqrt())
        channel.copy_(original)
    return torch.stack(changes).cpu().numpy()


@lru_cache(2)
def _analyse_filters(data_path: Path, network: Network) -> FilterMotifs:
    """Find the motifs and influence of the filters, on a fixed random sample of the data."""
    data = StoredSequences(data_path)
    count = max(1, MAX_SCANNED_BASES // data.facts["length"])
    codes = data.codes(np.random.default_rng(0).permutation(data.num_entities)[:count])
    matrices, num_sites = count_sites(network, codes)
    return FilterMotifs(list(map(_trimmed, matrices)), num_sites, _influence(network, codes))


@calls.filters.implementation
def filters(model: ModelFiles) -> list[list[list[float]]]:
    """Return each filter's probability matrix."""
    return [matrix.tolist() for matrix in _analyse_filters(model.data, stored_network(model)).matrices]


def write_meme(model: ModelFiles, path: Path) -> None:
    """Write the motifs of the filters that have any sites, in MEME's text format."""
    matrices, num_sites, _ = _analyse_filters(model.data, stored_network(model))
    lines = [MEME_HEADER]
    for number in np.flatnonzero(num_sites):
        matrix = matrices[number]
        lines.append(f"MOTIF filter{number}")
        lines.append(f"letter-probability matrix: alength= 4 w= {len(matrix)} nsites= {num_sites[number]}")
        for position in matrix:
            lines.append(" ".join(f"{share:.6f}" for share in position))
        lines.append("")
    path.write_text("\n".join(lines), encoding="utf-8")


@calls.motifs.implementation
def motifs(model: ModelFiles, database: Source | None) -> pa.Table:
    """Return a row for each filter, the most influential first, with its best match in any database of motifs."""
    known_names, known_matrices, warnings = read_motifs(database) if database else ([], [], [])
    network = stored_network(model)
    matrices, num_sites, influence = _analyse_filters(model.data, network)
    columns = {
        "filter": np.arange(len(matrices)),
        "consensus": [_consensus(matrix) for matrix in matrices],
        "sites": num_sites,
        "bits": [bits(matrix).sum() for matrix in matrices],
        "influence": np.linalg.norm(influence, axis=1),
        "target": pa.array(network.settings["targets"]).take(influence.argmax(axis=1)),
    }
    if known_matrices:
        columns |= _best_matches(matrices, known_names, known_matrices)
    table = pa.table(columns, metadata={calls.WARNINGS: json.dumps(warnings)})
    return table.sort_by([("influence", "descending")])


def _best_matches(matrices: list[np.ndarray], known_names: list[str], known_matrices: list[np.ndarray]) -> Json:
    """Return the columns that give the closest known motif to each matrix, by the Tomtom motif comparison."""
    from workbench.jit.portable_numba import announce

    announce("Tomtom", 4, "memelite")  # shows progress while numba compiles about 4 functions
    from memelite import tomtom
    from scipy.stats import false_discovery_control

    queries = [np.ascontiguousarray(matrix.T) for matrix in matrices]
    p_values = np.clip(tomtom(queries, known_matrices)[0], 0, 1)
    q_values = false_discovery_control(p_values, axis=1)
    best = pa.array(known_names).take(p_values.argmin(axis=1))
    return {"match": best, "p_value": p_values.min(axis=1), "q_value": q_values.min(axis=1)}
