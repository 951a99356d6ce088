"""Each vector keeps its own image, in whatever form the images come."""

import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import workbench as wb
from workbench.data.images.thumbnails import BYTES_IN_ALL, FULL_COUNT, Thumbnails, read_thumbnails
from workbench.maps import images as map_images
from workbench.models.metadata import Metadata

NAMES = list("abcd")
VECTORS = np.random.default_rng(0).random((4, 3))
PIXELS = np.random.default_rng(0).integers(0, 256, (4, 6, 8, 3), np.uint8)
PIXELS[0, 0, :2] = [[0], [255]]


def stored(model):
    """Return each name's thumbnail as an array, or None."""
    contents = read_thumbnails(model.data._folder.images_file, Metadata(model._labels).source_order()).to_pylist()
    images = [content and np.asarray(Image.open(io.BytesIO(content))).astype(int) for content in contents]
    return dict(zip(model.metadata.index, images, strict=True))


def assert_shows(model, pixels=PIXELS, names=NAMES):
    np.testing.assert_allclose([stored(model)[name] for name in names], pixels, atol=1)


@pytest.fixture
def files(tmp_path):
    (tmp_path / "photos").mkdir()
    paths = [tmp_path / "photos" / f"{name}.png" for name in NAMES]
    for path, pixels in zip(paths, PIXELS, strict=True):
        Image.fromarray(pixels).save(path)
    return paths


FORMS = {
    "bytes": lambda: PIXELS,
    "0 to 1": lambda: PIXELS / 255,
    "0 to 255": lambda: PIXELS.astype(np.float32),
    "-1 to 1": lambda: PIXELS / 127.5 - 1,
    "16 bits": lambda: PIXELS.astype(np.uint16) * 257,
    "standardized": lambda: (PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225],
    "channels first": lambda: PIXELS.transpose(0, 3, 1, 2),
    "opaque": lambda: np.concatenate([PIXELS, np.full((4, 6, 8, 1), 255)], axis=3),
    "tensor": lambda: pytest.importorskip("torch").tensor(PIXELS / 255).permute(0, 3, 1, 2).requires_grad_(),
    "lists": lambda: PIXELS.tolist(),
    "Pillow": lambda: map(Image.fromarray, PIXELS),
    "dict": lambda: dict(zip(NAMES[::-1], PIXELS[::-1], strict=True)),
    "Series by name": lambda: pd.Series(list(PIXELS), NAMES).iloc[::-1],
}


@pytest.mark.parametrize("form", FORMS)
def test_images_in_memory_keep_their_pixels(form):
    assert_shows(wb.read_vectors(VECTORS, names=NAMES, images=FORMS[form]()))


def test_grey_images_of_few_levels_are_brightened_together():
    grey = np.arange(4)[:, None, None] * np.full((5, 5), 16 / 3)
    assert [image.mean() for image in stored(wb.read_vectors(VECTORS, images=grey)).values()] == [0, 85, 170, 255]


@pytest.mark.parametrize(
    ("images", "words"),
    [
        (PIXELS[:3], "4 vectors .* 3 images"),
        (np.zeros((4, 784)), r"reshape\(-1, 28, 28\)"),
        ("phtoo", "Did you mean 'photo'"),
        ("photo", "None of the images can be read: .*x.png is missing"),
        (7, "takes an array"),
        ({"z": PIXELS[0]}, "none of the vectors' names"),
    ],
)
def test_what_cannot_be_matched_or_read_is_refused(images, words):
    with pytest.raises(wb.InputError, match=words):
        wb.read_vectors(VECTORS, metadata=pd.DataFrame({"photo": ["x.png"] * 4}), images=images)


def test_a_column_of_paths_follows_its_table_and_its_files(files, tmp_path):
    table = pd.DataFrame({"name": NAMES, "file": [f"photos/{name}.png" for name in NAMES]}).iloc[::-1]
    table.to_csv(tmp_path / "table.csv", index=False)

    def read():
        return wb.read_vectors(VECTORS, names=NAMES, metadata=tmp_path / "table.csv", images="file")

    assert_shows(first := read())
    assert first.metadata.loc["a", "file"] == "photos/a.png" and read().data.path == first.data.path
    first.set_labels("mine", {"a": "kept"})

    files[1].unlink()
    files[2].write_bytes(files[2].read_bytes()[:60])
    with pytest.warns(UserWarning, match="2 points will have no image: .*b.png is missing; .*c.png cannot be read"):
        model = read()
    assert [image is None for image in stored(model).values()] == [False, True, True, False]
    assert model.metadata.loc["a", "mine"] == "kept"


def test_paths_may_be_the_names_and_a_series_in_another_order_is_refused(files):
    table = pd.DataFrame({"file": list(map(str, files)), "vector": list(VECTORS)})
    assert_shows(wb.read_vectors(table, images="file"), names=table["file"])
    other = table[["file"]].assign(name=NAMES).iloc[::-1].reset_index(drop=True)
    with pytest.raises(wb.InputError, match="Pass images='file'"):
        wb.read_vectors(VECTORS, names=NAMES, metadata=other, images=other["file"])


def test_images_follow_rows_that_are_dropped_or_reordered(tmp_path):
    (tmp_path / "words.txt").write_text("a 1.5 2.5\nb 2.5 1.5\na 0.5 0.5\nd 3.5 0.5\n")
    with pytest.warns(UserWarning, match="1 repeat"):
        assert_shows(wb.read_vectors(tmp_path / "words.txt", images=PIXELS), PIXELS[[0, 1, 3]], "abd")
    keys = [("user", "1"), ("item", "1"), ("user", "2"), ("item", "2")]
    table = pd.DataFrame(keys, columns=["type", "name"]).assign(vector=list(VECTORS))
    assert_shows(typed := wb.read_vectors(table, names="name", images=PIXELS), names=keys)
    assert_shows(wb.read_vectors(typed), names=keys)


def test_files_come_out_upright_opaque_and_of_8_bits(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # taken with the camera on its side
    wide = Image.new("RGB", (800, 400), "blue")
    wide.paste("red", (0, 0, 400, 400))
    wide.save(tmp_path / "turned.jpg", exif=exif)
    clear = Image.new("RGBA", (8, 8))
    clear.putpixel((0, 0), (0, 0, 0, 255))
    clear.save(tmp_path / "clear.png")
    Image.fromarray(np.full((8, 8), 2**15, np.uint16)).save(tmp_path / "deep.tif")
    paths = [tmp_path / "turned.jpg", tmp_path / "clear.png", str(tmp_path / "deep.tif"), None]

    turned, flat, deep, none = stored(wb.read_vectors(VECTORS, images=paths)).values()

    assert turned.shape == (160, 80, 3) and (turned[10, 40].argmax(), turned[150, 40].argmax()) == (0, 2)
    assert (flat[0, 0].max(), flat[1, 1].min(), deep.mean(), none) == (0, 255, 128, None)


def test_exports_have_the_images_once_their_files_are_gone(files, tmp_path):
    model = wb.read_vectors(VECTORS, names=NAMES, images=files)
    for file in files:
        file.unlink()
    assert_shows(wb.open_model(model.export(tmp_path / "whole")))
    projector = model.export(tmp_path / "projector", format="projector")
    with Image.open(projector / "sprite.png") as sprite:
        assert sprite.size == (128, 128) and "sprite.png" in (projector / "projector_config.pbtxt").read_text()


def test_even_noise_fits_its_share_of_a_page():
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8))
    assert len(Thumbnails(FULL_COUNT).make(noise)) * FULL_COUNT <= BYTES_IN_ALL


def test_a_map_says_when_it_leaves_images_out(monkeypatch):
    file = wb.read_vectors(VECTORS, images=PIXELS).data._folder.images_file
    monkeypatch.setattr(map_images, "MOST_BYTES", file.stat().st_size // 2 + 1)
    thumbnails, note = map_images.MapImages("", file, np.arange(4))._read()
    assert thumbnails.null_count == 2 and "model.map(points=2)" in note
