"""`workbench train` spells a reader's offers as flags."""

import re
import shlex

import pytest
from edge_reading import answers, attempt
from test_edge_formats import QUESTIONS, written

import workbench as wb
from workbench.cli import commands

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture
def trained(monkeypatch):
    """The folders of the graphs that the command goes on to train."""
    paths = []

    def stop_before_training(graph, *_, **__):
        paths.append(graph.path)
        raise wb.WorkbenchError("not trained")

    monkeypatch.setattr(wb, "train", stop_before_training)
    return paths


@pytest.mark.parametrize("kind", QUESTIONS)
def test_each_offered_flag_gives_the_graph_that_the_argument_gives(kind, trained, capsys):
    path = str(written(QUESTIONS[kind][0]))
    commands.main(["train", path])
    offered = re.findall(r"(?m)^ +(--.*?)  # ", "".join(capsys.readouterr()))
    trained.clear()
    for flags in offered:
        commands.main(["train", path, *shlex.split(flags)])
    assert offered and trained == [graph.path for graph in answers(attempt([path])[1], [path])]


def test_a_tab_is_offered_in_a_form_that_can_be_copied(trained, capsys):
    path = str(written("a\tb\nb\tc\n"))
    commands.main(["train", path, "--delimiter=;"])
    assert r"--delimiter='\t'  # " in capsys.readouterr().err
    commands.main(["train", path, r"--delimiter=\t"])
    assert [wb.Graph(path).num_entities for path in trained] == [3]
