"""Read a network's first filters as motifs, as Basset does."""

import json
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch

from workbench.families.dna import calls
from workbench.families.dna.worker.codes import ONE_HOT, UNKNOWN, StoredSequences, decode
from workbench.families.dna.worker.network import ROWS_AT_ONCE, Network, stored_network
from workbench.families.dna.worker.readers.motif_files import read_motifs
from workbench.models.calls import ModelFiles
from workbench.store.files import Json

MOST_BASES = 1_000_000  # that are scanned for sites
INFLUENCE_MULTIPLICATIONS = 2e11  # some seconds, which decides how many sequences influence is measured on
LEAST_BITS = 0.2  # of the ends that are kept


def _activations(network: Network, codes: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Blocks of sequences, each with its [n, positions, filters] activations."""
    for start in range(0, len(codes), ROWS_AT_ONCE):
        with torch.no_grad():
            scanned = network.first.scan(network.one_hot(block := codes[start : start + ROWS_AT_ONCE]))
        yield block, scanned.relu()[:, :, 0].permute(0, 2, 1).cpu().numpy()


def count_sites(network: Network, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[filters, width, 4] shares of bases in the windows above halfway from mean to peak, and their number."""
    summaries = [(found.mean(axis=1).sum(axis=0), found.max(axis=(0, 1))) for _, found in _activations(network, codes)]
    means, peaks = np.sum([s[0] for s in summaries], axis=0) / len(codes), np.max([s[1] for s in summaries], axis=0)
    size, stride = network.first.size, network.first.conv.stride[1]
    counts, sites = np.ones((len(means), size, 4)), np.zeros(len(means), int)
    for block, found in _activations(network, codes):
        rows, positions, filters = np.nonzero(found > (means + peaks) / 2)
        padded = np.pad(block, ((0, 0), ((size - 1) // 2, size // 2)), constant_values=UNKNOWN)
        windows = padded[rows[:, None], stride * positions[:, None] + np.arange(size)]
        cells = (filters[:, None] * size + np.arange(size)) * 5 + windows
        tally = np.bincount(cells.ravel(), minlength=counts.size // 4 * 5)
        counts += tally.reshape(-1, size, 5) @ ONE_HOT
        sites += np.bincount(filters, minlength=len(sites))
    return counts / counts.sum(axis=2, keepdims=True), sites


def bits(matrices: np.ndarray) -> np.ndarray:
    return 2 + (matrices * np.log2(matrices)).sum(axis=-1)


def _trimmed(matrix: np.ndarray) -> np.ndarray:
    telling = np.flatnonzero(bits(matrix) >= LEAST_BITS)
    return matrix[telling[0] : telling[-1] + 1] if len(telling) else matrix


@torch.no_grad()
def _influence(network: Network, codes: np.ndarray) -> np.ndarray:
    """[filters, targets]: the root mean square change in predictions when a filter's output is held at its mean."""
    cost = network.multiplications * network.first.conv.out_channels
    count = int(np.clip(INFLUENCE_MULTIPLICATIONS / cost, 16, 512))
    pooled = network.first(network.one_hot(codes[:count]))
    usual, changes = network.activate(network.after_first(pooled)[1]), []
    for own in pooled.unbind(dim=1):
        kept = own.clone()
        own.fill_(kept.mean())
        changes.append((network.activate(network.after_first(pooled)[1]) - usual).square().mean(dim=0).sqrt())
        own.copy_(kept)
    return torch.stack(changes).cpu().numpy()


@lru_cache(2)
def _study(path: Path, network: Network) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    data = StoredSequences(path)
    count = max(1, MOST_BASES // data.facts["length"])
    codes = data.codes(np.random.default_rng(0).permutation(data.num_entities)[:count])
    matrices, sites = count_sites(network, codes)
    return list(map(_trimmed, matrices)), sites, _influence(network, codes)


@calls.filters.implementation
def filters(model: ModelFiles) -> list[list[list[float]]]:
    return [matrix.tolist() for matrix in _study(model.data, stored_network(model))[0]]


def write_meme(model: ModelFiles, path: Path) -> None:
    matrices, sites, _ = _study(model.data, stored_network(model))
    lines = ["MEME version 4", "", "ALPHABET= ACGT", "", "strands: + -", "", "Background letter frequencies"]
    lines += ["A 0.25 C 0.25 G 0.25 T 0.25", ""]
    for number in np.flatnonzero(sites):
        lines.append(f"MOTIF filter{number}")
        lines.append(f"letter-probability matrix: alength= 4 w= {len(matrices[number])} nsites= {sites[number]}")
        lines += [*(" ".join(f"{share:.6f}" for share in row) for row in matrices[number]), ""]
    path.write_text("\n".join(lines), encoding="utf-8")


@calls.motifs.implementation
def motifs(model: ModelFiles, database: Path | None, encoding: str | None) -> pa.Table:
    names, known, warnings = read_motifs(database, encoding) if database else ([], [], [])
    matrices, sites, influence = _study(model.data, network := stored_network(model))
    columns = {
        "filter": np.arange(len(sites)),
        "consensus": [decode(np.where(m.max(axis=1) > 0.45, m.argmax(axis=1), UNKNOWN)[None])[0] for m in matrices],
        "sites": sites,
        "bits": [bits(matrix).sum() for matrix in matrices],
        "influence": np.linalg.norm(influence, axis=1),
        "target": pa.array(network.settings["targets"]).take(influence.argmax(axis=1)),
    }
    matches = _match(matrices, names, known) if known else {}
    table = pa.table(columns | matches, metadata={calls.WARNINGS: json.dumps(warnings)})
    return table.sort_by([("influence", "descending")])


def _match(matrices: list[np.ndarray], names: list[str], known: list[np.ndarray]) -> Json:
    from workbench.jit.portable_numba import announce

    announce("Tomtom", 4, "memelite")
    from memelite import tomtom
    from scipy.stats import false_discovery_control

    p_values = np.clip(tomtom([np.ascontiguousarray(matrix.T) for matrix in matrices], known)[0], 0, 1)
    q_values = false_discovery_control(p_values, axis=1)
    best = pa.array(names).take(p_values.argmin(axis=1))
    return {"match": best, "p_value": p_values.min(axis=1), "q_value": q_values.min(axis=1)}
