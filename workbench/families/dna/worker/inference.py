"""Apply a network to sequences: stored ones, ones given as text, and all the point mutations of one.

Codes are bases as small numbers: 0 to 3 are A, C, G and T, and 4 is unknown.
"""

from typing import Any, NoReturn

import numpy as np
import pyarrow as pa

from workbench.errors import InputError
from workbench.families.dna import calls
from workbench.families.dna.worker.codes import StoredSequences, decode, encode
from workbench.families.dna.worker.network import stored_network
from workbench.jobs.calls import Matrix, Output
from workbench.models.calls import ModelFiles
from workbench.models.worker.networks.inference import store_outputs

ROWS_AT_ONCE = 1024


@calls.infer.implementation
def infer(model: ModelFiles, output: Output) -> None:
    """Store the hidden vector and the predictions of every sequence in the data."""
    data = StoredSequences(model.data)
    network = stored_network(model)
    blocks = np.split(np.arange(data.num_entities), range(ROWS_AT_ONCE, data.num_entities, ROWS_AT_ONCE))
    store_outputs(model, (network.outputs(data.codes(rows)) for rows in blocks), output)


@calls.predict.implementation
def predict(model: ModelFiles, given: list[str]) -> Matrix:
    """Return a row of predictions for each sequence or name. The rows are named if all were given by name."""
    network = stored_network(model)
    codes, is_name = _codes_of(model, network.settings["length"], given)
    index: list[Any] = [text.strip() for text in given] if is_name.all() else list(range(len(given)))
    _, predictions = network.outputs(codes)
    return Matrix(np.ascontiguousarray(predictions), index, network.settings["targets"])


@calls.mutagenesis.implementation
def mutagenesis(model: ModelFiles, sequence: str, target: str | None) -> pa.Table:
    """Return how one target's prediction changes with each of the four bases at each position."""
    network = stored_network(model)
    targets = network.settings["targets"]
    codes, _ = _codes_of(model, network.settings["length"], [sequence])
    length = codes.shape[1]

    # Mutant 4 * p + b has base b at position p.
    mutants = np.repeat(codes, 4 * length, axis=0)
    mutants[np.arange(4 * length), np.repeat(np.arange(length), 4)] = np.tile(np.arange(4), length)

    _, (unmutated,) = network.outputs(codes)
    _, mutated = network.outputs(mutants)
    column = int(unmutated.argmax()) if target is None else targets.index(target)
    changes = mutated[:, column].reshape(length, 4) - unmutated[column]
    is_original_base = np.arange(4) == codes.T
    changes[is_original_base] = 0
    return pa.table(
        {
            "base": list(decode(codes)[0]),
            **dict(zip("ACGT", changes.T, strict=True)),
            "loss": np.maximum(-changes.min(axis=1), 0),
            "gain": np.maximum(changes.max(axis=1), 0),
            "target": [targets[column]] * length,
        }
    )


def _codes_of(model: ModelFiles, length: int, given: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the [n, length] codes of what was given, and a mask of those that were given by name.

    Each is a sequence, in which whitespace does not count, or the name of one in the model's data.
    """
    data = StoredSequences(model.data)
    texts = ["".join(text.split()) for text in given]
    rows = data.look_up(pa.array([text.strip() for text in given], pa.string()), 0)
    may_be_sequence = np.array([len(text) == length and text.isalpha() for text in texts], bool)
    is_name = (rows >= 0) & ~may_be_sequence
    typed = []
    for position in np.flatnonzero(~is_name):
        if len(texts[position]) != length:
            _refuse_wrong_length(data, given[position], length)
        typed.append(texts[position])

    codes = np.empty((len(texts), length), np.uint8)
    labels = [f"{text[:20]}..." for text in typed]
    codes[~is_name] = encode([text.encode("ascii", "replace") for text in typed], length, labels)
    if is_name.any():
        codes[is_name] = data.codes(rows[is_name])
    return codes, is_name


def _refuse_wrong_length(data: StoredSequences, given: str, length: int) -> NoReturn:
    """Raise the error that fits what the text looks like: several sequences, a name, or one sequence."""
    lines = given.split()
    text = "".join(lines)
    if text.startswith(">") or sum(len(line) == length for line in lines) > 1:
        raise InputError("This text is FASTA, or has several sequences. Give a list of sequences, or a file.")
    num_bases = sum(text.upper().count(base) for base in "ACGTUN")
    if num_bases < 0.9 * len(text):
        data.find([given[:200]])  # raises the error for an unknown name, with suggestions
    raise InputError(
        f"The model takes {length} bases, and {text[:20]!r}... has {len(text)}. Trim it, or pad it with N."
    )
