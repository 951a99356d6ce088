"""`help()` is the reference: it names every parameter and setting, its examples run, and editors know the types."""

import importlib
import inspect
import re
import subprocess
import sys

import jedi
import pytest

import workbench as wb
from support import ROOT, clustered_edges, run_examples
from surface import public_things
from workbench.models.family import installed
from workbench.models.spec import settings_of
from workbench.widgets import Launcher

DOWNLOADED = {f"datasets.{name}" for name in wb.datasets.__all__} - {"datasets.wordnet"}  # see test_datasets.py
THINGS = {
    title: thing
    for title, thing in public_things().items()
    if callable(thing) and title not in ("LazyArray", "Diagnosis") and not title.endswith(("Error", "RunFailed"))
}


def members_of(thing):
    """The public methods and properties that a class defines itself."""
    own = vars(thing) if isinstance(thing, type) else {}
    others = {"refresh", *own.get("__dataclass_fields__", ())}
    return {n: getattr(thing, n) for n in own if n[0] != "_" and n not in others and hasattr(own[n], "__get__")}


@pytest.mark.parametrize("title", THINGS)
def test_a_docstring_names_each_parameter_and_has_an_example(title):
    for name, thing in {title: THINGS[title], **members_of(THINGS[title])}.items():
        assert inspect.getdoc(thing), name
        if callable(thing):
            text, _, example = inspect.getdoc(thing).partition(">>>")
            explained = {word for line in re.findall(r"(?m)^([\w, ]+):", text) for word in line.split(", ")}
            is_made_for_the_user = isinstance(thing, type) and thing is not wb.Model and issubclass(thing, wb.Model)
            parameters = {name for name in inspect.signature(thing).parameters if name != "self" and name[0] != "_"}
            assert is_made_for_the_user or parameters <= explained, name
            assert example, name


@pytest.fixture(scope="module")
def given():
    """What the package's docstring says that the examples take for granted."""
    graph = wb.read_edges(clustered_edges(), valid=0.05, test=0.05)
    run = wb.train(graph, wb.Embedding(dim=8, epochs=3))
    return {"graph": graph, "run": run, "model": run.result()}


@pytest.mark.process
@pytest.mark.parametrize("title", [title for title in THINGS if title not in DOWNLOADED])
def test_the_examples_run(title, given, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(THINGS[title], *members_of(THINGS[title]).values(), **given)


@pytest.mark.parametrize("spec", [wb.Embedding, wb.GNN, wb.Reranker, wb.SequenceCNN])
def test_each_setting_has_a_line_with_its_meaning_and_default(spec):
    assert list(settings_of(spec)) == list(inspect.signature(spec).parameters)
    for name, setting in settings_of(spec).items():
        assert f" {name}: {setting.meaning}. {setting.values}. Default: {setting.default}." in " ".join(
            spec.__doc__.split()
        )
        assert f"\n{name}: " in spec.__doc__


@pytest.mark.process
def test_the_launchers_tooltips_and_the_manuals_tables_come_from_the_settings(graph):
    view = Launcher({"graph": graph})
    assert view._fields["lr"].tooltip == settings_of(wb.Embedding)["lr"].describe()
    view.close()
    done = subprocess.run([sys.executable, ROOT / "scripts" / "write_settings_tables.py", "--check"])
    assert done.returncode == 0, "run scripts/write_settings_tables.py"


@pytest.fixture
def api_tables(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    return importlib.import_module("write_api_tables")


def test_the_api_pages_tables_come_from_the_docstrings(api_tables):
    page = api_tables.PAGE.read_text("utf-8")
    assert api_tables.with_tables(page) == page, "run .venv/bin/python scripts/write_api_tables.py"
    assert api_tables.with_tables(page.replace("| Import an edge list.", "| Import.")) == page


def test_the_api_page_can_neither_leave_out_a_public_name_nor_list_another(api_tables):
    page = api_tables.PAGE.read_text("utf-8")
    with pytest.raises(SystemExit, match=r"exactly one table of api\.md: wb\.load\.$"):
        api_tables.with_tables(page.replace("wb.save wb.load", "wb.save"))
    with pytest.raises(SystemExit, match=r"wb\.lode, which does not exist"):
        api_tables.with_tables(page.replace("wb.load", "wb.lode"))
    assert {family.model for family in installed()} <= set(api_tables.OWNERS.values())


@pytest.mark.process
def test_editors_complete_every_public_name():
    project = jedi.Project(ROOT, added_sys_path=[str(ROOT / "widgets")])
    offered = jedi.Script("import workbench as wb\nwb.", project=project).complete()
    assert set(dir(wb)) <= {completion.name for completion in offered}


@pytest.mark.process
def test_a_type_checker_knows_each_familys_model_and_both_ends_of_a_call(tmp_path):
    (program := tmp_path / "program.py").write_text(
        f"""import workbench as wb
from workbench.graphs import calls
from workbench.jobs import queries
{"; ".join(f"wb.{name}" for name in dir(wb))}
graph = wb.read_edges("edges.tsv")
reveal_type(wb.train(graph).result())
reveal_type(wb.train(graph, wb.GNN(), threads=1).wait().result())
reveal_type(wb.train(wb.read_cells("x.h5ad"), wb.Embedding(dim=8)).result())
reveal_type(wb.train(wb.read_sequences("x.fa")).result())
reveal_type(wb.sweep(graph, wb.Embedding(), {{}}).best.result())
wb.trian
wb.Embedding(dim="8")
queries.ask(calls.search(graph.path, "dog", k="3"))
@calls.edges.implementation
def edges(graph: int, split: str) -> None: ...
"""
    )
    said = subprocess.run([sys.executable, "-m", "mypy", program], capture_output=True, text=True, cwd=ROOT).stdout
    models = ["EmbeddingModel", "NodeModel", "CellModel", "SequenceModel", "EmbeddingModel"]
    assert re.findall(r'Revealed type is ".*\.(\w+)"', said) == models, said
    assert re.findall(r"program.py:(\d+): error", said) == ["11", "12", "13", "14"], said
