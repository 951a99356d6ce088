import gzip

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from memelite.io import read_meme

import workbench as wb
from support import ROOT, data
from workbench.families.dna.plan import choose
from workbench.families.dna.worker.codes import ONE_HOT, encode
from workbench.families.dna.worker.network import Network, stored_network
from workbench.families.dna.worker.readers.peaks import merge
from workbench.models.worker.networks.dropout import drop_many

MOTIFS = {"first": "GCACGTGC", "second": "TTGACTCA"}
SITES = range(200, 160_000, 200)  # site n has the first motif if n is even, else the second


def random_dna(length, rng):
    return "".join(rng.choice(list("ACGT"), length))


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    """A folder with two generated chromosomes, and a BED file of each planted motif's sites."""
    folder, rng, chromosomes = tmp_path_factory.mktemp("genome"), np.random.default_rng(0), {}
    for name in ("chr1", "chr2"):
        bases = list(random_dna(160_000, rng))
        for number, site in enumerate(SITES):
            bases[site : site + 8] = list(MOTIFS.values())[number % 2]
        chromosomes[name] = "".join(bases)
    wrapped = (
        f">{name} generated\n" + "".join(f"{t[i : i + 50]}\n" for i in range(0, len(t), 50))
        for name, t in chromosomes.items()
    )
    (folder / "genome.fa.gz").write_bytes(gzip.compress("".join(wrapped).encode()))
    for parity, target in enumerate(MOTIFS):
        middles = [(name, site + rng.integers(-8, 16)) for name in chromosomes for site in SITES[parity::2]]
        (folder / f"{target}.bed").write_text(
            "track name=x\n" + "".join(f"{n}\t{m - 5}\t{m + 5}\n" for n, m in middles)
        )
    (folder / "never.bed").write_text("")
    (folder / "targets.txt").write_text("".join(f"{target}\t{target}.bed\n" for target in (*MOTIFS, "never")))
    return folder, chromosomes


@pytest.fixture(scope="module")
def peaks(genome):
    return wb.read_sequences(
        genome[0] / "genome.fa.gz", targets=genome[0] / "targets.txt", split={"test": ["chr2"]}, length=60
    )


@pytest.fixture(scope="module")
def run(peaks):
    return wb.train(
        peaks,
        wb.SequenceCNN(conv_filters=[16, 8], conv_filter_sizes=[10, 3], pool_width=[7, 9], epochs=8, seed=0),
        threads=1,
    )


def test_peaks_become_windows_of_the_genome(genome, peaks):
    table = peaks.table("test")
    assert peaks.num_sequences == {"train": 720, "valid": 79, "test": 799}
    for name, row in table.iterrows():
        start, stop = map(int, name.removeprefix("chr2:").split("-"))
        assert row["sequence"] == genome[1]["chr2"][start:stop]
        assert MOTIFS["first" if row["first"] else "second"] in row["sequence"]
    # Windows of 600 are merged while they overlap by more than 200, the nearest first and weighted by their targets.
    assert merge([(1000, 1), (1100, 2), (1380, 4), (2000, 1), (2400, 2)], 600) == [(1160, 7), (2000, 1), (2400, 2)]


def test_a_model_finds_its_motifs_and_says_which_target_has_one_class(run, peaks, tmp_path):
    model = run.result()
    metrics = model.metrics()
    assert (
        model.evaluate()["auc"] == pytest.approx(metrics["auc"][["first", "second"]].mean())
        and metrics["auc"].min() > 0.95
    )
    assert (metrics["note"]["never"], run.progress.panel["targets"]["never"]) == ("one class only", None)
    name, sequence = next(peaks.table().query("first == 1")["sequence"].items())
    np.testing.assert_allclose(model.predict(sequence), model.predict().loc[[name]], atol=1e-5)
    changes, site = model.mutagenesis(name, "first"), sequence.index(MOTIFS["first"])
    place = changes["loss"].idxmax()
    assert site <= place < site + 8
    mutant = sequence[:place] + (base := "A" if sequence[place] != "A" else "C") + sequence[place + 1 :]
    assert model.predict([sequence, mutant])["first"].diff()[1] == pytest.approx(changes[base][place], abs=1e-5)
    assert model.motifs()["consensus"].head(6).str.contains("CACGT|ACGTG|GACTC|GAGTC|TGACT|AGTCA").any()
    assert len(read_meme(str(model.export(tmp_path / "filters.meme")))) == 16
    assert [len(f.axes) for f in (model.logos([0, 1]), model.curves(), model.mutagenesis_map(sequence))] == [2, 2, 3]
    with pytest.raises(wb.InputError, match="takes 60 bases"):
        model.predict("ACGT")


def test_variants_are_scored_and_mismatches_reported(genome, run, tmp_path):
    (folder, chromosomes), model = genome, run.result()
    lines = ["##fileformat=VCFv4.2", "chr2\t204\tbreaks\tC\tA,CTT", "2\t204\twrong\tG\tA", "chr9\t5\tlost\tA\tC"]
    (tmp_path / "v.vcf").write_text("\n".join(lines))
    with pytest.warns(UserWarning, match="2 variants.*the genome has C"):
        scores = model.variants(tmp_path / "v.vcf", folder / "genome.fa.gz").query("target == 'first'")
    window = chromosomes["chr2"][174:236]
    expected = model.predict(
        [window[:60], (window[:29] + "A" + window[30:])[:60], (window[:30] + "TT" + window[30:])[:60]]
    )["first"]
    np.testing.assert_allclose(scores["sad"], [*(expected[1:] - expected[0]), np.nan, np.nan], atol=1e-5)
    assert scores["sad"].iloc[0] < 0
    assert sorted(path.name for path in folder.glob("genome*")) == ["genome.fa.gz"]


def test_variants_on_mt_are_scored_on_chrm_in_the_given_encoding(genome, run, tmp_path):
    text, model, files = genome[1]["chr1"][:16_569], run.result(), (tmp_path / "v.vcf", tmp_path / "m.fa")
    files[0].write_text(f"MT\t100\tPlzeň\t{text[99]}\tN", "cp1250")
    files[1].write_text(f">chrM\n{text}")
    assert model.variants(*files, encoding="cp1250").loc[0, ["id", "status"]].tolist() == ["Plzeň", "ok"]


def test_variants_on_a_contig_named_like_the_column_are_scored(genome, run, tmp_path):
    text, files = genome[1]["chr1"][:500], (tmp_path / "v.vcf", tmp_path / "coli.fa")
    files[0].write_text(f"Chromosome\tPosition\tID\tRef\tAlt\nChromosome\t100\tone\t{text[99]}\tN\n")
    files[1].write_text(f">Chromosome dna:chromosome\n{text}")
    scores = run.result().variants(*files).query("target == 'first'")
    assert scores[["chrom", "position", "status"]].to_numpy().tolist() == [["Chromosome", 100, "ok"]]


def test_variants_of_another_build_are_refused_though_some_match_by_chance(genome, run, tmp_path):
    text, other = genome[1]["chr2"], dict(zip("ACGT", "GTAC", strict=True))
    rows = (f"chr1\t{place + 1}\t.\t{text[place]}\t{other[text[place]]}\n" for place in range(50, 4000, 100))
    (tmp_path / "v.vcf").write_text("".join(rows))
    with pytest.raises(wb.InputError, match=r"of the 40 sites.*Give the build"):
        run.result().variants(tmp_path / "v.vcf", genome[0] / "genome.fa.gz")


def test_every_prediction_takes_the_network_from_the_device_that_trained_it(run, monkeypatch):
    monkeypatch.setattr("workbench.families.dna.worker.network.device_of", lambda model: "meta")
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    assert stored_network(run.result()._files).centre.device.type == "meta"


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_a_model_that_was_trained_on_cuda_predicts_there_as_the_cpu_would(peaks, monkeypatch):
    model = wb.train(peaks, wb.SequenceCNN(conv_filters=[16, 8], epochs=2, seed=0), device="cuda").result()
    name, sequence = next(peaks.table()["sequence"].items())
    assert stored_network(model._files).centre.is_cuda
    typed, stored, changes = model.predict(sequence), model.predict().loc[[name]], model.mutagenesis(sequence)
    assert len(model.motifs()) == 16 and len(changes) == 60
    monkeypatch.setattr("workbench.families.dna.worker.network.device_of", lambda model: "cpu")
    _, expected = stored_network(model._files).outputs(encode([sequence.encode()], 60, [name]))
    np.testing.assert_allclose(typed, expected, atol=1e-4)
    np.testing.assert_allclose(stored, expected, atol=1e-4)


@pytest.mark.slow
def test_an_untidy_database_gives_the_matches_of_the_tidy_one(run):
    model, cases = run.result(), ROOT / "tests" / "cases" / "dna"
    tidy = model.motifs(cases / "meme-indented" / "tidy.meme")
    assert all(model.motifs(cases / case / "motifs.meme").equals(tidy) for case in ("meme-indented", "meme-no-width"))
    with pytest.warns(UserWarning, match="'M9 empty'"):
        assert model.motifs(cases / "meme-motif-without-matrix" / "motifs.meme").equals(tidy)


def test_a_new_last_layer_learns_a_continuous_target(run, peaks, tmp_path):
    table = peaks.table("train")
    (tmp_path / "s.fa").write_text("".join(f">{name}\n{text}\n" for name, text in table["sequence"].items()))
    other = wb.read_sequences(tmp_path / "s.fa", targets=pd.DataFrame({"level": 100 + 50.5 * table["second"]}))
    spec = wb.SequenceCNN(epochs=4, lr=0.02, seed=0)
    model = wb.train(other, spec, init=run.result(), freeze=True, threads=1).result()
    assert model.evaluate()["r"] > 0.8
    np.testing.assert_allclose(model.vectors(table.index), run.result().vectors(table.index), atol=1e-5)


def test_every_hdf5_layout_gives_the_same_inputs(tmp_path):
    codes = np.random.default_rng(0).integers(4, size=(6, 9))
    positions_first = ONE_HOT[codes]
    usual = positions_first.transpose(0, 2, 1)[:, :, None]
    for number, inputs in enumerate(
        (usual.astype(bool), usual.astype(np.uint8), positions_first, positions_first.astype(bool).reshape(6, 4, 1, 9))
    ):
        with h5py.File(tmp_path / f"{number}.h5", "w") as file:
            file["test_in"], file["test_out"] = inputs, np.eye(6, 2, dtype=bool)
            file["target_labels"] = ["α", "b"] if number % 2 else np.array(["α".encode(), b"b"])  # noqa: RUF001
        sequences = wb.read_sequences(tmp_path / f"{number}.h5")
        assert sequences.table()["sequence"].tolist() == ["".join("ACGT"[code] for code in row) for row in codes]
        assert (sequences.targets, sequences.num_sequences) == (["α", "b"], {"test": 6})  # noqa: RUF001


def test_fasta_follows_its_stated_rules_and_wrong_files_are_named(tmp_path):
    fasta, table = tmp_path / "s.fa", tmp_path / "act.csv"
    fasta.write_bytes(b"\xef\xbb\xbf>a one\r\nacg\r\nTRN\r\n\r\n>b\r\nAACCGGTT\r\n>c\r\nGU\r\n>d\r\nTTTTTT")
    table.write_text("id;x;y\nd;0;1,5\nc;1;0\nb;0;0\na;1;1\n")
    sequences = wb.read_sequences(fasta, targets=table, split={"test": 0.0})
    assert sequences.table("train").reset_index().to_numpy().tolist() == [
        ["a", "ACGTNN", 1, 1],
        ["b", "ACCGGT", 0, 0],
        ["c", "NNGTNN", 1, 0],
        ["d", "TTTTTT", 0, 1.5],
    ]
    assert all(f"1 sequence {change}" in repr(sequences) for change in ("trimmed", "padded", "with lower", "with N"))
    for text, source, message in (
        ("id,x\nq,1\n", fasta, "it has 'q', and the sequences have names such as 'a one'"),
        ("id,x\na,1\n", fasta, "no row for 3 sequences"),
        ("id,x\na,1\n", table, "not FASTA"),
    ):
        table.write_text(text)
        with pytest.raises(wb.InputError, match=message):
            wb.read_sequences(source, targets=table)
    fasta.write_text(">protein\nMKVLE\n")
    with pytest.raises(wb.InputError, match=r"'L' at base 4.*not DNA"):
        wb.read_sequences(fasta)


def test_the_real_set_is_the_same_as_fasta_and_as_hdf5():
    folder = data("encode-h1-tf")
    tables = {"targets": folder / "tf_act.txt.gz", "split": folder / "tf_split.tsv.gz"}
    # Of its 2,590 test windows, two overlap earlier ones on the other strand, by 57 and 52 of their 101 bases.
    left_out = "Left out 2 of the 2,590 'test' sequences"
    with pytest.warns(UserWarning, match=left_out):
        text = wb.read_sequences(folder / "tf.fa.gz", **tables)
    with pytest.warns(UserWarning, match=left_out):
        binary = wb.read_sequences(folder / "tf.h5")
    assert text.num_sequences == binary.num_sequences == {"train": 21_320, "valid": 2712, "test": 2588}
    for split in text.num_sequences:
        assert sorted(text.table(split).itertuples(index=False)) == sorted(binary.table(split).itertuples(index=False))


def test_bassets_params_file_builds_its_network():
    spec = wb.SequenceCNN.from_params(data("basset-reference") / "pretrained_params.txt")
    facts = {"length": 600, "targets": list(range(164)), "binary": True, "splits": {"train": 10}}
    network = Network({**choose(spec._given(), facts), **facts})
    assert [tuple(m.weight.shape) for m in network.modules() if isinstance(m, torch.nn.Conv2d | torch.nn.Linear)] == [
        (300, 4, 1, 19), (200, 300, 1, 11), (200, 200, 1, 7), (1000, 2600), (1000, 1000), (164, 1000),
    ]  # fmt: skip
    assert network(np.zeros((2, 600), np.uint8))[1].shape == (2, 164)
    assert (spec.optimizer, spec.lr, spec.weight_norm, spec.hidden_dropouts) == ("rmsprop", 0.002, 7, (0.3, 0.3))
    with pytest.raises(wb.SpecError, match=r"3 values.*2 layers"):
        wb.SequenceCNN(conv_filters=[8, 8], pool_width=[2, 2, 2])


@pytest.mark.slow
def test_bassets_network_learns_planted_motifs(genome):
    beds = {target: genome[0] / f"{target}.bed" for target in MOTIFS}
    sequences = wb.read_sequences(genome[0] / "genome.fa.gz", targets=beds, length=150)
    spec = wb.SequenceCNN.from_params(data("basset-reference") / "pretrained_params.txt", epochs=6, seed=0)
    assert wb.train(sequences, spec).result().evaluate()["auc"] > 0.9


@pytest.mark.slow
def test_defaults_reach_the_target_on_encode_and_find_usf1():
    sequences = wb.read_sequences(data("encode-h1-tf") / "tf.h5")
    model = wb.train(sequences, wb.SequenceCNN(seed=1)).result()
    print(found := model.evaluate())
    assert found["auc"] >= 0.93
    motifs = model.motifs(data("basset-reference") / "Homo_sapiens.meme")
    print(e_boxes := motifs[motifs["consensus"].str.contains("CACGTG")])
    assert (e_boxes["target"] == "USF1").any() and e_boxes["q_value"].min() < 0.01
    positives = sequences.table().query("USF1 == 1 and sequence.str.count('CACGTG') == 1")["sequence"].head(10)
    offsets = [model.mutagenesis(text, "USF1")["loss"].idxmax() - text.index("CACGTG") for text in positives]
    assert sum(0 <= offset < 6 for offset in offsets) >= 8


def test_dropout_drops_its_share_afresh_and_follows_the_seed():
    ones = torch.ones(64, 33, 1, 51).contiguous(memory_format=torch.channels_last)
    torch.manual_seed(0)
    first, second = drop_many(ones, 0.3), drop_many(ones, 0.3)
    torch.manual_seed(0)
    assert torch.equal(drop_many(ones, 0.3), first) and not torch.equal(first, second)
    assert (first == 0).float().mean() == pytest.approx(0.3, abs=0.01) and first.mean() == pytest.approx(1, abs=0.02)
