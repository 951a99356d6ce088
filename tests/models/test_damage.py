"""Each file of each stored thing is deleted, emptied, halved and zeroed in turn. A seeded sample runs by default."""

import random
import shutil

import numpy as np
import pytest

import workbench as wb
from damaging import Snapshot, cases_in, damage, make_run, newest_values
from subjects import read_data, spec_of
from support import saved_epoch

FAMILIES = ("embedding", "cells", "gnn", "dna")


def subjects(every, sampled):
    """Each with the size of its sample, or None for all cases."""
    whole = (pytest.param(subject, None, marks=[pytest.mark.slow, pytest.mark.timeout(3600)]) for subject in every)
    return pytest.mark.parametrize(("subject", "sample"), [*sampled.items(), *whole])


def try_each(cases, sample, world, check):
    snapshot, failures = Snapshot(world), []
    for case in random.Random(0).sample(cases, sample) if sample else cases:
        damage(case.file, case.way)
        if not {"checkpoints", "graphs", "sequences", "export"}.isdisjoint(case.file.parts):
            shutil.rmtree(world / "home" / "cache", ignore_errors=True)  # or it would answer in the file's place
        try:
            check(case)
        except Exception as error:
            failures.append(f"{case.file.relative_to(world)} {case.way}: {error!r}"[:900])
        for run in wb.runs():
            run.stop()
        snapshot.restore()
    assert cases and not failures, "\n".join(failures)


@pytest.fixture
def world(tmp_path, monkeypatch):
    (folder := tmp_path / "world").mkdir()
    monkeypatch.setenv("WORKBENCH_HOME", str(folder / "home"))
    yield folder
    for run in wb.runs():
        run.stop()


def same(answer, right):
    """A refusal, or the right answer."""
    if answer is not None:
        np.testing.assert_array_equal(answer, right)


def files_of(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def model_files_of(folder):
    return {path: content for path, content in files_of(folder).items() if path.name != "checksums.json"}


def checkpoints_of(run):
    return {path: content for path, content in files_of(run.path / "checkpoints").items() if path.suffix != ".pin"}


class Answers:
    """What a model must give, or else refuse."""

    def __init__(self, model, world):
        self._vectors, self._world = model.vectors(), world
        self._metrics = model.evaluate("valid") if model._manifest["settings"].get("holdout", True) else None
        self._export = model_files_of(model.export(world / "right"))

    def check(self, case, open_model):
        """Whether all was answered."""
        if not (model := case.attempt(open_model)):
            return False
        same(vectors := case.attempt(model.vectors), self._vectors)
        assert vectors is None or vectors.index.equals(self._vectors.index)
        metrics = self._metrics and case.attempt(lambda: model.evaluate("valid"))
        assert metrics in (None, self._metrics)
        shutil.rmtree(self._world / "out", ignore_errors=True)
        export = case.attempt(lambda: model.export(self._world / "out"))
        assert model_files_of(export) == self._export if export else not (self._world / "out").exists()
        return vectors is not None and metrics == self._metrics and bool(export)


@pytest.mark.process
@subjects(
    [f"{family} {state}" for family in FAMILIES for state in ("finished", "stopped")],
    {"embedding finished": 5, "cells stopped": 3},
)
def test_a_damaged_run_answers_rightly_or_names_the_file(subject, sample, world):
    family, state = subject.split()
    run, other = make_run(family, state, world), wb.submit(int, name="other").wait()
    answers, total, snapshot = Answers(run.result(), world), saved_epoch(run) + 1, Snapshot(world)
    resumed = newest_values(run.resume(epochs=total).wait())
    snapshot.restore()
    shutil.rmtree(world.with_name("world-pristine"))

    def check(case):
        before = checkpoints_of(run)
        assert wb.runs() == [other, run] and repr(wb.runs())
        handle = wb.attach("subject")
        assert handle.status == state
        answers.check(case, handle.result)
        case.attempt(lambda: handle.to_html(world / "report.html"))
        assert checkpoints_of(run) == before
        if not case.attempt(lambda: handle.resume(epochs=total)):
            assert "checkpoints/epoch-" in case.file.as_posix() and checkpoints_of(run) == before
            return
        assert handle.wait().status == "finished", handle.diagnosis
        same(newest_values(handle), resumed)
        events = handle.state.attempt.events.read_text()
        assert '"row":{"epoch":1,' not in events.replace('"best","row"', ""), "it trained from the start"
        kept = checkpoints_of(run).values()
        best = run._checkpoints.path(run._checkpoints.pointer()["best"])
        assert (best / "model.json").exists()
        for path in (path for path in before if (run.path / "checkpoints" / path.parent).with_suffix(".pin").exists()):
            assert before[path] in kept, f"{path} of a model that was handed out is lost"

    try_each(cases_in(run.path), sample, world, check)


@subjects(FAMILIES, {"embedding": 3})
def test_a_damaged_import_is_named_and_reading_again_mends_it(subject, sample, world):
    run, data = make_run(subject, "finished", world), read_data(subject, world)
    listing = (lambda data: data.table("train")) if subject == "dna" else wb.Graph.edges
    answers, rows, files = Answers(run.result(), world), listing(data), model_files_of(data.path)

    def check(case):
        assert wb.runs() == [run]
        answers.check(case, wb.attach("subject").result)
        same(case.attempt(lambda: listing(type(data)(data.path))), rows)
        if case.attempt(lambda: run.resume(epochs=4)):
            assert case.file.name == "checksums.json" and run.wait().status == "finished"
        same(listing(read_data(subject, world)), rows)
        assert model_files_of(data.path) == files

    try_each(cases_in(data.path), sample, world, check)


@subjects(FAMILIES, {"cells": 6})
def test_a_damaged_export_answers_rightly_or_names_the_file(subject, sample, world):
    export = make_run(subject, "finished", world).result().export(world / "export")
    answers = Answers(wb.open_model(export), world)
    try_each(cases_in(export), sample, world, lambda case: answers.check(case, lambda: wb.open_model(export)))


@pytest.mark.process
@subjects(["sweep"], {"sweep": 4})
def test_a_damaged_sweep_keeps_its_trials_and_its_winner(subject, sample, world):
    sweep = wb.sweep(read_data("embedding", world), spec_of("embedding", 2), {"lr": [1e-6, 0.3]}, name=subject).wait()
    answers, trials, board = Answers(sweep.result(), world), sweep.runs, sweep.leaderboard.drop(columns="epochs done")

    def check(case):
        assert set(wb.runs()) == {sweep, *trials}
        assert (handle := wb.attach(subject)).leaderboard.drop(columns="epochs done").equals(board)
        assert (
            answers.check(case, handle.result)
            or "checkpoints/epoch-" in case.file.as_posix()
            or "holdout" in case.file.name
        )
        assert handle.resume().wait().runs == trials

    try_each(cases_in(sweep.path, sweep.best.path), sample, world, check)


@pytest.mark.process
@subjects(["function"], {"function": 4})
def test_a_damaged_result_is_named_and_resuming_makes_it_again(subject, sample, world):
    run = wb.submit(lambda x: {"eager": x + 1, "lazy": np.arange(5_000_000)}, np.arange(200_000), name=subject).wait()

    def whole_result():
        result = wb.attach(subject).result()
        return [result["eager"][-1], result["lazy"][-1]]

    def check(case):
        same(answer := case.attempt(whole_result), [200_000, 4_999_999])
        assert answer or case.file.parent.name == "result"
        assert run.resume().wait().status == "finished" and whole_result() == [200_000, 4_999_999]

    try_each(cases_in(run.path), sample, world, check)
