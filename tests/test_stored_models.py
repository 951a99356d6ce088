"""Models that compute their answers anew give those that they gave. See scripts/make_model_fixtures.py."""

import json
import shutil

import numpy as np
import pytest

import workbench as wb
from support import ROOT


@pytest.mark.parametrize(
    "archive", sorted((ROOT / "tests" / "stored").glob("models-*.zip")), ids=lambda path: path.stem
)
@pytest.mark.parametrize("name", ["reranker", "links", "paths"])
def test_an_export_answers_as_it_did(archive, name, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    expected, model = json.loads((tmp_path / "expected.json").read_text()), wb.open_model(tmp_path / name)

    answers = model.predict()["confidence"] if name == "paths" else model.score(expected["edges"])

    np.testing.assert_allclose(answers, expected[name], atol=0.01)
