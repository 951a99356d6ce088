"""What is meant for sharing holds no secret and no private folder, and showing a run runs none of its code."""

import json
import os
import shutil
import sys
from pathlib import Path

import ipywidgets
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from support import clustered_edges
from workbench.jobs.redaction import Redactor, hide_in_stream
from workbench.jobs.secret_names import is_secret_name
from workbench.store.files import read_json, write_json
from workbench.widgets import Dashboard, RunBrowser
from workbench_widgets.runs.differences import differences

SCRIPT = """import argparse, os, warnings
def connect(host, password):
    header = "Bearer " + os.environ["TEST_TOKEN"]
    print("using", header)
    display({"sent": header})
    raise ValueError(f"{header} and {password} were refused, and so was {args.token}, in {os.getcwd()}")
parser = argparse.ArgumentParser()
for flag in ("--token", "--db-password", "--tokenizer", "--header"):
    parser.add_argument(flag)
args = parser.parse_args()
warnings.warn("slow", UserWarning) or dict(api_key="made-up-1")
connect("db", "made-up-2")
"""


def all_that_shows(run, folder, closing):
    """The page, the dashboard with its picture, the browser, the table, the diff and the reprs."""

    def texts(widget):
        inner = [text for child in getattr(widget, "children", ()) for text in texts(child)]
        return [*inner, str(widget.value)] if isinstance(widget, ipywidgets.ValueWidget) else inner

    dashboard, runs = closing(Dashboard(run)), wb.runs()
    shown = [run.to_html(folder / "page.html").read_text(), *texts(dashboard), dashboard._draw_snapshot(), repr(run)]
    shown += [*texts(closing(RunBrowser())), runs.table().to_csv(), repr(runs), differences([*runs, run])]
    return "\n".join([*shown, json.dumps(run.origin), run.log()])


def test_a_name_is_a_secrets_by_its_last_word():
    secret = ["api_key", "--hf-token", "dbPassword", "PGPASSWORD", "AWS_SECRET_ACCESS_KEY", "cfg.secret", "APIKey"]
    assert all(map(is_secret_name, [*secret, "DB_PASS", "pwd", "passphrase", "Authorization", "auth", "api_keys"]))
    assert not any(map(is_secret_name, ["PWD", "OLDPWD", "SSH_AUTH_SOCK", "author", "passes", "bypass"]))
    assert not any(map(is_secret_name, ["max_tokens", "tokenizer", "key_size", "monkey", "token_type", "keys", ""]))


@pytest.mark.parametrize(
    "source",
    [
        'é = "é"; api_key: str = "XXX"',
        'user, self.password = "me", b"XXX"',
        'os.environ["HF_TOKEN"] = ("XXX"\n  "XXX")',
        'client(max_tokens=3, secret=f"XXX{suffix}")',
        'config = {"lr": 1, "db": {"password": """XXX"""}}',
        'def fit(lr, token="XXX", *, api_key="XXX"): pass',
        'parser.add_argument("--token", type=str, default="XXX")',
        'os.environ.setdefault("API_KEY", "XXX")',
        'token = os.getenv("TOKEN", "XXX") or "XXX".strip()',
        'run(["tool", "--token", "XXX", "--api-key=XXX"])',
        'get("https://me:XXX@example.org/?lr=1&token=XXX")',
        'clone("https://XXX@example.org/me/data")',
        'get(url, headers={"Authorization": "Bearer XXX"}, auth=("XXX", "XXX"))',
        'run(["curl", "--header", "Authorization: Bearer XXX"])',
        'x = 1  # api_key = "XXX"',
        '    if password == "XXX":',
        'lambda: login(token="XXX")),',
    ],
)
def test_literals_under_a_secrets_name_are_hidden_in_source(source):
    hidden = Redactor().source(source)
    assert "XXX" not in hidden and "(hidden)" in hidden and Redactor().source(hidden) == hidden


@pytest.mark.process
def test_credentials_in_their_usual_forms_stay_out_of_the_page_and_the_table(home, tmp_path, closing):
    given = {"headers": {"Authorization": "Bearer made-up-1"}, "auth": ("me", "made-up-2"), "api_keys": ["made-up-3"]}
    given |= {"odbc": "Server=db;Uid=me;Pwd=made-up-4;", "password": 98127345, "first_pass": 2}
    run = wb.submit(lambda **given: len(str(given["password"])), **given)
    assert run.result() == 8 and run.settings["first_pass"] == 2
    shown = all_that_shows(run, tmp_path, closing)
    assert "made-up" not in shown and "98127345" not in shown


def test_other_source_and_output_stay_as_they_are():
    source = """tokenizer, pattern = "bert", "\\d"
api_key, password = os.environ["API_KEY"], getpass("Password: ")
best = max(rows, key=lambda row: row["acc"])
for key in ("query", "key", "value"):
    print("key: ", key, "token=", token, open("key.txt").read())
"""
    output = "usage: train.py [--token TOKEN]\nepoch 1 ms/token: 12.5 token='the'\n"
    assert (Redactor().source(source), Redactor().output(output)) == (source, output)


def test_a_secret_that_is_written_in_pieces_stays_out_of_the_log(monkeypatch):
    monkeypatch.setenv("TEST_TOKEN", "made-up-0")
    assert b"".join(hide_in_stream([b"a ma", b"de-", b"up-0 and made", b"-it made"])) == b"a (hidden) and made-it made"


@pytest.mark.process
def test_a_functions_secrets_show_nowhere(home, tmp_path, closing):
    file = tmp_path / "db.txt"
    file.write_text("made-up-1")
    typed = "made-up-2"

    def train(api_key, config, tokenizer, sort_key, max_tokens=9):
        read, pair, raw, odd = file.read_text(), [typed, 1], file.read_bytes(), np.str_(typed)  # noqa: F841
        password = read.upper()
        print("sorted by", sort_key)
        raise ValueError(f"refused: {api_key}, {config['db_password']}, {password}")

    run = wb.submit(train, "made-up-3", {"db_password": "made-up-4", "model": "resnet"}, "bert", "val_loss").wait()
    shown = all_that_shows(run, tmp_path, closing)
    assert "made-up" not in shown.lower()
    assert "str of 9 characters" in shown and "bytes of 9 bytes" in shown and "sorted by val_loss" in shown
    row = wb.runs().table().loc[run.id, ["api_key", "tokenizer", "max_tokens", "config.model"]]
    assert row.tolist() == ["(hidden)", "bert", 9, "resnet"]
    assert run.variables()["api_key"] == "made-up-3"


@pytest.mark.process
def test_a_scripts_secrets_and_folders_show_nowhere(home, tmp_path, monkeypatch, closing):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "train.py"
    script.write_text(SCRIPT)
    with monkeypatch.context() as patch:
        patch.setenv("TEST_TOKEN", "made-up-0")
        argv = "--token=made-up-3", "--db-password", 73917391, "--tokenizer", "bert", "--header", "Bearer made-up-0"
        run = wb.submit(script, *argv, name="with made-up-0").wait()
    monkeypatch.chdir(home)
    shown = all_that_shows(run, tmp_path, closing)
    assert "made-up" not in shown and "73917391" not in shown and "using Bearer (hidden)" in shown
    assert run.settings["tokenizer"] == "bert" and "--tokenizer bert" in run.settings["argv"]
    page = (tmp_path / "page.html").read_text()
    assert "File &quot;train.py&quot;, line 12" in page
    assert [folder for folder in (tmp_path, *sys.path) if os.path.isabs(folder) and str(folder) in page] == []  # noqa: PTH117


@pytest.mark.process
def test_secrets_that_an_earlier_release_stored_show_nowhere(home, tmp_path, monkeypatch, closing):
    first = wb.submit(lambda: 1 / 0).wait()
    folder = first.path.with_name("earlier")
    shutil.move(first.path, folder)
    attempt, line = folder / "attempts" / "0001", 'login(token="made-up-1")'
    trace = f'Traceback:\n  File "/srv/someone/fit.py", line 2, in fit\n    {line}\nValueError: made-up-2'
    frame = {"function": "fit", "file": "fit.py", "line": 2, "code": line}
    frame["variables"] = {"typed": "'made-up-3'", "pair": "[b'made-up-4', 1]", "password": "'made-up-7'"}
    verdict = {"status": "failed", "cause": "exception", "error": "ValueError", "message": "made-up-2 made-up-7"}
    arguments = {"api_key": "made-up-2", "config.db_password": "made-up-5", "header": "Bearer made-up-0"}
    for file, changes in {
        folder / "name.json": {"text": "trial 1: api_key=made-up-6, lr=0.1"},
        folder / "origin.json": {"source": f"def fit():\n    {line}\n", "arguments": arguments},
        attempt / "variables" / "index.json": {"frames": [frame]},
        attempt / "status.json": {"verdict": verdict | {"traceback": trace}},
    }.items():
        write_json(file, read_json(file) | changes)
    (attempt / "worker.log").write_text(f"using made-up-0\n{trace}\n")
    monkeypatch.setenv("TEST_TOKEN", "made-up-0")
    run = wb.attach("earlier")
    shown = all_that_shows(run, tmp_path, closing)
    assert "made-up" not in shown and "[bytes of 9 bytes, 1]" in shown
    assert run.name == "trial 1: api_key=(hidden), lr=0.1" and "/srv/" not in (tmp_path / "page.html").read_text()


@pytest.mark.process
def test_a_sweeps_secrets_show_nowhere(home, tmp_path, closing):
    grid = {"api_key": ["made-up-1"], "lr": [0.5]}
    sweep = wb.sweep(lambda api_key, lr: {"loss": lr * len(api_key)}, grid=grid, minimize="loss").wait()
    assert sweep.result() == {"loss": 4.5}
    assert "made-up" not in all_that_shows(sweep, tmp_path, closing) + sweep.leaderboard.to_csv()


@pytest.mark.process
def test_listing_and_displaying_runs_unpickles_nothing(home, tmp_path, closing):
    marker = tmp_path / "unpickled"

    class Telltale:
        def __reduce__(self):
            return Path.touch, (marker,)

    def network(features, classes, telltale=Telltale()):  # noqa: B008
        import torch

        class Net(torch.nn.Linear):
            def forward(self, x, edge_index):
                return super().forward(x)

        return Net(features, classes)

    def fail(telltale):
        kept = Telltale()  # noqa: F841
        raise ValueError

    nodes = {"name": [f"n{n}" for n in range(120)], "label": [str(n % 4) for n in range(120)]}
    graph = wb.read_edges(clustered_edges(), nodes=pd.DataFrame(nodes), features=np.eye(120))
    runs = [wb.submit(lambda telltale: Telltale(), Telltale()), wb.submit(fail, Telltale())]
    runs.append(wb.train(graph, wb.GNN(network, label="label", epochs=1)))
    assert [run.wait().status for run in runs] == ["finished", "failed", "finished"]
    marker.unlink()
    for run in runs:
        all_that_shows(run, tmp_path, closing)
    assert not marker.exists()
