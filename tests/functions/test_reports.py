"""Nothing that a function reports or returns can crash, stall or swell the kernel."""

import numpy as np
import pytest

import workbench as wb
from workbench.jobs import limits
from workbench.models.frames.folder import MapFolder
from workbench.units import MB
from workbench.widgets import Dashboard

pytestmark = pytest.mark.process


def test_a_result_that_would_kill_the_kernel_is_refused(kernel):
    printed = kernel.run("""
import ctypes, os
class Bomb:
    def __init__(self, *call): self.call = call
    def __reduce__(self): return self.call
for call in ((ctypes.string_at, (0,)), (os._exit, (3,))):
    try:
        wb.submit(lambda call=call: {"x": Bomb(*call)}).result()
    except wb.WorkbenchError as error:
        print(error)
""")
    first, second = (line for line in printed.splitlines() if "unpickling" in line)
    assert "SIGSEGV" in first and "exit code 3" in second and "return plain values" in first


def test_a_result_is_judged_by_its_size_in_memory(monkeypatch):
    run = wb.submit(lambda: [set() for _ in range(1_500_000)]).wait()
    with monkeypatch.context() as patch:
        patch.setattr(limits, "memory", lambda: limits.Memory(1024 * MB, 200 * MB))
        with pytest.raises(wb.WorkbenchError, match=r"would take (about|more than) \d{3} MB"):
            run.result()
    monkeypatch.setattr(limits, "memory", lambda: limits.Memory(1024 * MB, 600 * MB))
    assert len(run.result()) == 1_500_000


def test_many_names_and_long_texts_are_cut_with_one_warning(tmp_path):
    def flood():
        import warnings

        warnings.simplefilter("error")
        for _ in range(2):
            wb.report(loss=1.0, note="x" * 20_000_000, **{f"m{i}": i for i in range(5000)})
        wb.report_vectors(np.eye(3, 10_000), {f"c{i}": ["y" * 100_000] * 3 for i in range(300)})

    history = (run := wb.submit(flood).wait()).history
    assert history.shape == (2, 2002) and history["m1997"].tolist() == [1997] * 2 and len(history["note"][0]) == 10_000
    assert run.status == "finished" and run.log().count("UserWarning") == 1
    assert sum(path.stat().st_size for path in run.path.rglob("*")) < 2 * MB
    view = Dashboard(run)
    assert len(view._curves._charts.shown) == 24 and "is cut to 10,000" in view._diagnosis.value
    view._curves._page.value = 1992
    assert view._curves._charts.shown[-1].title == "m1997"
    view.close()
    assert run.to_html(tmp_path / "page.html").stat().st_size < 2 * MB


def test_extreme_values_are_kept_and_break_no_view(tmp_path):
    def extremes():
        for sign in (1, -1):
            wb.report(
                loss=sign * 1e308, wide=sign * 1e299, tiny=sign * 5e-324, huge=10**5000, seconds="some", t="\ud800"
            )

    run = wb.submit(extremes).wait()
    assert run.history["loss"].tolist() == [1e308, -1e308]
    assert "1e+308" in run.to_html(tmp_path / "page.html").read_text()
    view = Dashboard(run)
    assert (view._problem.value, view._curves._problem.value) == ("", "")
    assert view._curves.figure()._repr_png_()
    view.close()


def frame_epochs(run):
    folder = MapFolder(run.path / "map")
    return [folder.read("pca", step).facts["epoch"] for step in folder.steps("pca")]


def test_epochs_counted_from_zero_end_at_their_total_and_frames_take_their_reports_epoch():
    def vectors_first():
        for epoch in range(12):
            wb.report_vectors(np.eye(4))
            wb.report(epoch=epoch, epochs=12, loss=1.0)

    def uncounted():
        for _ in range(4):
            wb.report_vectors(np.eye(4))
            wb.report(loss=1.0)

    def also_before_the_loop():
        wb.report_vectors(np.eye(4))
        for _ in range(3):
            wb.report(loss=1.0)
            wb.report_vectors(np.eye(4))

    runs = [wb.submit(loop) for loop in (vectors_first, uncounted, also_before_the_loop)]
    assert [frame_epochs(run.wait()) for run in runs] == [list(range(12)), [1, 2, 3, 4], [0, 1, 2, 3]]
    assert runs[0].history["epoch"].tolist() == list(range(12))
    view = Dashboard(runs[0])
    assert "12 of 12" in view._status.value
    view.close()


@pytest.mark.parametrize("vectors_first", [False, True])
def test_a_resumed_function_replays_each_epoch_once(vectors_first):
    def loop():
        is_resumed = (saved := wb.checkpoint_dir() / "epoch 2").exists()
        saved.touch()
        for epoch in range(3 if is_resumed else 1, 11):
            if vectors_first:
                wb.report_vectors(np.eye(4))
            wb.report(epoch=epoch, loss=1.0)
            if not vectors_first:
                wb.report_vectors(np.eye(4))
            assert is_resumed or epoch < 7

    run = wb.submit(loop).wait().resume().wait()
    assert frame_epochs(run) == run.history["epoch"].tolist() == list(range(1, 11))
