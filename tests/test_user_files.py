"""No output replaces an input, a replaced file keeps its mode, and a run keeps its data."""

import os
import shutil
import stat
import subprocess
import sys

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from support import clustered_edges
from workbench.cli import commands
from workbench.store import user_files
from workbench.store.files import replacing

REFUSAL = "was read as an input"


def write_vectors(path, prefix="w"):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{prefix}{n} {n}.5 1.5 {n % 3}.25\n" for n in range(12)))
    return path


def in_python(code, *prefix):
    done = subprocess.run([*prefix, sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    write_vectors(folder / "words.txt")
    (folder / "topics.tsv").write_text("name\ttopic\n" + "".join(f"w{n}\t{'ab'[n % 2]}\n" for n in range(12)))
    return folder


@pytest.fixture(scope="module")
def words(folder):
    return wb.read_vectors(folder / "words.txt", metadata=folder / "topics.tsv")


@pytest.mark.parametrize("name", ["words.txt", "topics.tsv"])
def test_no_writer_replaces_a_source_or_a_side_table(name, folder, words, finished, model, tmp_path, monkeypatch):
    before = (folder / name).read_bytes()
    (tmp_path / name).symlink_to(folder / name)
    monkeypatch.chdir(tmp_path)
    for write in (words.export, model.export, finished.to_html, lambda path: wb.save(path, {"x": 1})):
        for path in (folder / name, name, os.path.relpath(folder / name)):
            with pytest.raises(wb.InputError, match=REFUSAL):
                write(path)
    assert (folder / name).read_bytes() == before


@pytest.mark.process
def test_a_later_kernel_and_the_command_line_spare_an_input(folder, words, capsys):
    source = str(folder / "words.txt")
    code = f"import workbench as wb\ntry: wb.save({source!r}, {{}})\nexcept wb.InputError as error: print(error)"
    assert REFUSAL in in_python(code)
    assert commands.main(["map", source, "-o", source]) == 1
    assert REFUSAL in capsys.readouterr().err


@pytest.mark.process
def test_a_report_never_replaces_its_script(tmp_path):
    (script := tmp_path / "train.py").write_text("pass\n")
    with pytest.raises(wb.InputError, match=REFUSAL):
        wb.submit(script).wait().to_html(script)
    assert script.read_text() == "pass\n"


def test_an_input_stays_known_when_it_is_edited_or_renamed(tmp_path):
    edited, renamed = (user_files.note_input(write_vectors(tmp_path / name)) for name in ("a.txt", "b.txt"))
    edited.write_text("more")
    for path in (edited, renamed.rename(tmp_path / "c.txt")):
        with pytest.raises(wb.InputError, match=REFUSAL):
            user_files.new_file(path)


def test_the_name_of_a_deleted_input_is_free(tmp_path):
    (path := user_files.note_input(write_vectors(tmp_path / "a.txt"))).unlink()
    with user_files.writing(path, "export"):
        path.write_text("output")
    assert user_files.new_file(path) == path


def test_an_export_holds_no_source_path_and_still_spares_its_source_and_itself(folder, words, tmp_path):
    export = words.export(tmp_path / "shared")
    assert not [path for path in export.rglob("*.json") if str(folder) in path.read_text()]
    opened, copied_source = wb.open_model(export), shutil.copy(folder / "words.txt", tmp_path)
    with pytest.raises(wb.InputError, match=REFUSAL):
        opened.export(copied_source)
    with pytest.raises(wb.InputError, match="part of stored data"):
        opened.export(export / "graph" / "entities.parquet")


def test_an_export_that_was_read_back_is_replaced_except_by_its_reader(words, tmp_path):
    read_back = wb.read_vectors(path := words.export(tmp_path / "out.parquet"))
    with pytest.raises(wb.InputError, match=REFUSAL):
        read_back.export(path)
    assert words.export(path) == path


def test_a_loaded_file_that_is_no_save_is_an_input(tmp_path):
    with h5py.File(path := tmp_path / "theirs.h5", "w") as file:
        file["x"] = 1
    with pytest.raises(wb.InputError, match=REFUSAL):
        wb.save(path, wb.load(path))


def test_an_export_never_replaces_counts(tmp_path):
    counts = np.random.default_rng(0).poisson(2, (40, 30)).astype("float32")
    study = anndata.AnnData(pd.DataFrame(counts).add_prefix("gene").add_prefix("cell", axis=0))
    for name in ("study.h5ad", "read-by-anndata.h5ad"):
        study.write_h5ad(tmp_path / name)
    model = wb.train(wb.read_cells(tmp_path / "study.h5ad"), wb.Embedding(dim=4, epochs=1)).result()
    for name, refusal in (("study.h5ad", REFUSAL), ("read-by-anndata.h5ad", "may hold the only counts")):
        with pytest.raises(wb.InputError, match=refusal):
            model.export(tmp_path / name)
        assert np.array_equal(anndata.read_h5ad(tmp_path / name).X, counts)
    assert model.export(model.export(tmp_path / "result.h5ad")).is_file()


def test_each_file_gets_a_page_of_its_own_from_the_map_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pages = []
    for name in ("glove.6B.50d.txt", "glove.6B.100d.txt.gz", "other/glove.6B.50d.txt", "glove.6B.50d.txt"):
        with user_files.writing(commands._default_page(tmp_path / name, name), name) as page:
            page.write_text(name)
        pages.append(page.name)
    assert pages == [f"glove.6B.{end}.html" for end in ("50d-map", "100d-map", "50d-map-2", "50d-map")]


@pytest.mark.parametrize("mode", [0o600, 0o444])
def test_a_replaced_file_is_never_more_open_than_it_was(mode, tmp_path):
    (path := tmp_path / "page.html").touch(mode)
    with replacing(path) as partial:
        partial.write_text("new")
        assert mode & stat.S_IROTH or stat.S_IMODE(partial.stat().st_mode) == 0o600
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)


@pytest.mark.process
def test_exports_and_saves_keep_the_mode_of_what_they_replace(words, tmp_path):
    for name, write in (("private.h5", words.export), ("save.h5", lambda path: wb.save(path, {"x": 1}))):
        (tmp_path / name).touch(0o640)
        assert stat.S_IMODE(write(tmp_path / name).stat().st_mode) == 0o640
    (tmp_path / "folder").mkdir(0o700)
    assert stat.S_IMODE(words.export(tmp_path / "folder").stat().st_mode) == 0o700


@pytest.mark.process
def test_a_model_in_a_read_only_home_can_be_exported(home, tmp_path):
    stored = wb.read_vectors(np.eye(3)).data.path.parent
    # Without these capabilities, modes bind root as they bind any user.
    as_a_user = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    code = f"import workbench as wb; wb.open_model({str(stored)!r}).export({str(tmp_path / 'out')!r})"
    subprocess.run(["chmod", "-R", "a-w", home], check=True)
    try:
        in_python(code, *as_a_user)
    finally:
        subprocess.run(["chmod", "-R", "u+w", home], check=True)
    assert wb.open_model(tmp_path / "out").vectors().to_numpy().tolist() == np.eye(3).tolist()
    assert all(path.stat().st_mode & stat.S_IWUSR for path in (tmp_path / "out").rglob("*"))


def test_a_run_keeps_its_data_from_another_home(graph, home, tmp_path):
    elsewhere = shutil.copytree(graph.path, tmp_path / "other" / "graphs" / graph.path.name)
    run = wb.train(wb.Graph(elsewhere), wb.Embedding(dim=4, epochs=1)).wait()
    shutil.rmtree(tmp_path / "other")
    wb.clean()
    assert run.data.path.is_relative_to(home)
    assert set(run.result().vectors().index) == {name for edge in clustered_edges() for name in edge[::2]}
