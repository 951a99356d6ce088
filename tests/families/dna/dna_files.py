"""What the tests of DNA's readers share."""

import random
from pathlib import Path

import pandas as pd
import pytest

from workbench.io.sources import describe


@pytest.fixture(autouse=True)
def here(monkeypatch, tmp_path):
    """Files are written to a folder of the test's own."""
    monkeypatch.chdir(tmp_path)


def dna(length, seed):
    return "".join(random.Random(seed).choices("ACGT", k=length))


def write(name, text, encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return name


def source(path, **options):
    """Describe a file as the kernel does for a worker."""
    return describe(Path(path).resolve(), Path(path).name, options)


def lines(rows, delimiter="\t"):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def fasta(records):
    return "".join(f">{name}\n{text}\n" for name, text in records)


def whole(sequences):
    return pd.concat(sequences.table(split).assign(split=split) for split in sequences.num_sequences)
