"""`workbench train` spells a reader's offers as flags."""

import re
import shlex
from pathlib import Path

import pytest
from edge_reading import offered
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
    flag_lines = re.findall(r"(?m)^ +(--.*?)  # ", "".join(capsys.readouterr()))
    trained.clear()
    for flags in flag_lines:
        commands.main(["train", path, *shlex.split(flags)])
    assert flag_lines and trained == [graph.path for graph in offered([path])]


def test_a_tab_is_offered_in_a_form_that_can_be_copied(trained, capsys):
    path = str(written("a\tb\nb\tc\n"))
    commands.main(["train", path, "--delimiter=;"])
    assert r"--delimiter='\t'  # " in capsys.readouterr().err
    commands.main(["train", path, r"--delimiter=\t"])
    assert [wb.Graph(path).num_entities for path in trained] == [3]


def test_an_offer_about_a_side_table_is_spelled_as_flags(monkeypatch, capsys):
    def stop_before_mapping(*_, **__):
        raise wb.WorkbenchError("not mapped")

    monkeypatch.setattr(wb.Model, "map", stop_before_mapping)
    Path("words.vec").write_text("a 1 0 0\nb 0 1 0\nc 0 0 1\n")
    Path("towns.csv").write_bytes("id,town\na,{}\nb,{}\nc,{}\n".format("Москва", "Тверь", "Казань").encode("cp1251"))
    command = ["map", "words.vec", "--metadata=towns.csv"]
    assert commands.main(command) == 1
    assert "    --metadata-encoding=cp1251  # " in capsys.readouterr().err
    commands.main([*command, "--metadata-encoding=cp1251"])
    printed = capsys.readouterr()
    assert "towns.csv" in printed.out and "in cp1251" in printed.out and "not mapped" in printed.err
