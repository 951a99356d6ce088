"""The package's own compiled functions must have stable fingerprints, or every start would trace them."""

import os
import subprocess
import sys

import pytest

from workbench.families.embedding.worker.evaluate import counting
from workbench.families.embedding.worker.train.fused import matmul, step, tables
from workbench.families.embedding.worker.train.walks import skip_gram
from workbench.graphs.worker import name_table
from workbench.jit import compiling, llvm
from workbench.jit.fingerprint import fingerprint

COMPILED = [step._train_groups, skip_gram._train, counting.count_better, name_table._encode, name_table._move]
ARGUMENT_TYPES = [step.Options, step.Scratch, step.Chunk, step.Parameters, skip_gram.Scratch]
ARGUMENT_TYPES += [matmul.Workspace, tables.Repeats, counting.Known, name_table.Text]


def fingerprints():
    return [fingerprint(compiled._function, ARGUMENT_TYPES, compiling._trace, llvm) for compiled in COMPILED]


def test_each_has_a_fingerprint_of_its_own():
    assert len(set(fingerprints()) - {None}) == len(COMPILED)


@pytest.mark.process
def test_a_fresh_process_gets_the_same_fingerprints_as_one_that_has_traced():
    name_table._move.source(*[name_table.NameTable()._slots] * 2)
    script = f"import runpy; print(runpy.run_path({__file__!r})['fingerprints']())"
    environment = {**os.environ, "PYTHONHASHSEED": "1"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.strip() == str(fingerprints())
