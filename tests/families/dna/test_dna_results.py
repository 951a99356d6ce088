import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import workbench as wb
from workbench.families.dna.views import model_view
from workbench_widgets.core.adjustable import AdjustableView

LENGTH, TARGETS = 200, [f"cell type {number}" for number in range(14)]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Even targets are rich in G and C, and odd ones poor."""
    rng, shares = np.random.default_rng(0), np.linspace(0.3, 0.7, 300)
    texts = ["".join(rng.choice(list("ACGT"), LENGTH, p=np.array([1 - s, s, s, 1 - s]) / 2)) for s in shares]
    (path := tmp_path_factory.mktemp("dna") / "s.fa").write_text("".join(f">s{n}\n{t}\n" for n, t in enumerate(texts)))
    active = (shares[:, None] + rng.normal(0, 0.1, (300, 14)) > 0.5) ^ (np.arange(14) % 2 == 1)
    targets = pd.DataFrame(active.astype(int), pd.Index([f"s{n}" for n in range(300)], name="name"), TARGETS)
    data = wb.read_sequences(path, targets=targets)
    return wb.train(data, wb.SequenceCNN(conv_filters=4, epochs=2, seed=0), threads=1).wait()


def legend_of(figure):
    return [text.get_text().strip() for text in figure.legends[0].get_texts()]


def test_predict_keeps_every_row_and_takes_names_and_untidy_text(run):
    model = run.result()
    table = model.data.table()
    (first, second), expected = table["sequence"][:2], model.predict().loc[table.index[:2]].to_numpy()
    repeated = model.predict(pd.Series([first, second, first], ["x", "x", "y"]))
    assert list(repeated.index) == ["x", "x", "y"]
    np.testing.assert_allclose(repeated, expected[[0, 1, 0]], atol=1e-5)
    for given in (first + "\n", f" {first[:60].lower()}\r\n{first[60:]}", table.index[0], [first.encode()], table[:1]):
        np.testing.assert_allclose(model.predict(given), expected[:1], atol=1e-5)
    assert list(model.predict(["s3", "s1", "s3"]).index) == ["s3", "s1", "s3"]
    assert len(model.mutagenesis(first + "\n")) == LENGTH
    for given, words in (({"a": first, "b": None}, "row 'b' is missing"), ("s3x", "'s3"), ("lost.fa", "no file")):
        with pytest.raises(wb.InputError, match=words):
            model.predict(given)


def test_the_auc_stands_beside_that_of_gc_content(run, closing):
    model = run.result()
    table, found = model.data.table("valid"), model.baselines("valid")["gc_auc"]
    shares = table["sequence"].str.count("[GC]")
    assert found.tolist() == pytest.approx([roc_auc_score(table[t], (-1) ** n * shares) for n, t in enumerate(TARGETS)])
    assert run.settings["lower_baseline"] == {"method": "GC content", "valid_auc": pytest.approx(found.mean())}
    assert f"auc of GC content {found.mean():.4g}" in closing(model_view(model))._draw_snapshot()


def test_curves_of_many_targets_offer_a_choice_with_aucs(run, closing):
    model = run.result()
    aucs, figure = model.metrics()["auc"], model.curves()
    assert legend_of(figure)[0].startswith(f"{aucs.idxmax()}: {aucs.max():.3f}") and "9 more" in legend_of(figure)[-1]
    assert legend_of(model.curves(targets=TARGETS[3]))[0].startswith(f"{TARGETS[3]}: {aucs.iloc[3]:.3f}")
    view = closing(AdjustableView(figure))
    before, view._control.value = view._image.value, TARGETS[:2]
    assert view._image.value != before and len(view._control.options) == 14
    with pytest.raises(wb.InputError, match="no target 'cell typ 3'"):
        model.curves(targets=["cell typ 3"])


def test_a_window_moves_along_a_long_mutagenesis(run):
    model = run.result()
    figure, changes = model.mutagenesis_map("s0", window=(50, 90)), model.mutagenesis("s0")[list("ACGT")]
    for shown, start in ((figure, 50), (figure.redraw(160), 160)):
        assert shown.axes[1].get_xlim() == (start - 0.5, start + 39.5)
        np.testing.assert_allclose(shown.axes[1].images[0].get_array(), changes[start : start + 40].T)
    assert np.ptp(model.mutagenesis_map("s0").axes[1].get_xlim()) == 80 and figure.control().max == 160
    with pytest.raises(wb.InputError, match="between 0 and 200"):
        model.mutagenesis_map("s0", window=(150, 250))


def test_other_sequences_that_the_model_has_trained_on_do_not_judge_it(run):
    model = run.result()
    seen, unseen = (model.data.table(split).reset_index() for split in ("train", "test"))
    mixed = pd.concat([unseen, seen[:20]]).assign(split="test")
    mixed = wb.read_sequences(pd.concat([mixed, seen[20:30].assign(split="train")]))
    assert model.evaluate(data=mixed) == pytest.approx(model.evaluate(), abs=1e-3)
    assert model.baselines(data=mixed)["gc_auc"].tolist() == pytest.approx(model.baselines()["gc_auc"].tolist())
    with pytest.raises(wb.InputError, match="has trained on every 'test' sequence"):
        model.evaluate(data=wb.read_sequences(seen))
