"""`workbench tutorials`."""

import os
import subprocess
import sys

import pytest

import archives
from course.running import NOTEBOOKS
from support import end_jobs

pytestmark = pytest.mark.process


def tutorials(*arguments, cwd, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "WORKBENCH_HOME"} | variables
    command = [sys.executable, "-m", "workbench", "tutorials", *arguments]
    try:
        return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    finally:
        end_jobs(cwd)


def test_the_course_is_copied_and_a_students_work_is_never_replaced(tmp_path):
    assert tutorials("my course", cwd=tmp_path).returncode == 0
    edited, lost = (tmp_path / "my course" / path.name for path in NOTEBOOKS[:2])
    assert {path.name for path in edited.parent.iterdir()} == {"README.md", *(path.name for path in NOTEBOOKS)}
    edited.write_text("my answers")
    lost.unlink()
    again = tutorials("my course", cwd=tmp_path)
    assert again.returncode == 0 and edited.name in again.stdout
    assert edited.read_text() == "my answers" and lost.read_bytes() == NOTEBOOKS[1].read_bytes()


def test_a_file_in_the_folders_place_is_named(tmp_path):
    (tmp_path / "taken").touch()
    done = tutorials("taken", cwd=tmp_path)
    assert done.returncode == 1 and "Choose another folder" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.slow
def test_a_failed_download_spares_the_others_and_a_second_try_fetches_the_rest(tmp_path):
    archives.write_course_data(served := tmp_path / "served")
    (served / "cora.zip").rename(tmp_path / "cora.zip")
    with archives.mirror(served) as variables:
        first = tutorials("course", "--fetch", cwd=tmp_path, **variables)
        assert first.returncode == 1 and "cora:" in first.stderr and first.stdout.count("is ready") == 5
        assert "cora.zip (the server answered 404)" in first.stderr
        (tmp_path / "cora.zip").rename(served / "cora.zip")
        assert tutorials("course", "--fetch", cwd=tmp_path, **variables).returncode == 0
    with archives.no_network() as variables:
        assert tutorials("course", "--fetch", cwd=tmp_path, **variables).stdout.count("is ready") == 6
