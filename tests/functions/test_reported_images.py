"""`report_vectors` with images, and with numbers that change from frame to frame."""

import numpy as np
import pytest

import workbench as wb
from workbench.maps.run_map import RunMap
from workbench.models.frames import recording
from workbench.models.frames.folder import Frame, MapFolder

VECTORS = np.random.default_rng(0).random((6, 3))
IMAGES = np.random.default_rng(0).random((6, 1, 5, 5))


@pytest.mark.process
def test_frames_share_their_images_and_each_has_its_own_losses():
    def fit(vectors, images):
        for epoch in range(4):
            columns = {"digit": [0, 1] * 3, "loss": np.arange(6, dtype=np.float32) / 10 + epoch}
            wb.report_vectors(vectors, columns, images=images.copy())

    source = RunMap(run := wb.submit(fit, VECTORS, IMAGES).wait())

    frames = [source.folder.read("pca", step) for step in source.folder.steps("pca")]
    assert run.status == "finished" and len(list(source.folder.path.glob("images-*"))) == 1
    assert len({source.images(frame, source.table(frame)).key for frame in frames}) == 1
    assert len({frame.facts["points"] for frame in frames[1:]}) == 1 and frames[0].has_points_of(frames[3].facts)
    assert [str(source.points(frame)["loss"][1]) for frame in frames] == ["0.1", "1.1", "2.1", "3.1"]
    assert source.points(frames[3])["digit"].tolist() == [0, 1] * 3
    source.folder.write("umap", 4, Frame(frames[3].values, frames[3].facts))
    assert source.points(source.folder.read("umap", 4))["loss"][0] == 3


def test_images_that_change_go_with_their_frames(tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "MOST_SNAPSHOTS", 3)
    folder = MapFolder(tmp_path)
    for step in range(1, 7):
        folder.images_file(str(step)).touch()
        recording.record(folder, step, VECTORS, {"points": "all", "metric": "cosine", "images": str(step)})
    assert len(folder.steps("pca")) == 3
    assert sorted(tmp_path.glob("images-*")) == [folder.images_file(str(step)) for step in folder.steps("pca")]


@pytest.mark.parametrize(
    ("images", "words"), [(IMAGES[:5], "6 vectors, and 5 images"), (VECTORS, "has the shape"), ("file", "not a column")]
)
def test_wrong_images_are_refused_in_the_kernel_too(images, words):
    with pytest.raises(wb.InputError, match=words):
        wb.report_vectors(VECTORS, images=images)
