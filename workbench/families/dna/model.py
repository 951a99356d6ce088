"""The handle of a trained model of DNA sequences."""

import json
import re
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from workbench import extras
from workbench.display import views
from workbench.errors import InputError, suggest
from workbench.families.dna import arguments, calls
from workbench.families.dna.data import Sequences, read_sequences
from workbench.io.options import checked_options
from workbench.io.source import Source
from workbench.jobs import queries
from workbench.jobs.calls import ArrowTable, Output
from workbench.jobs.remote import Call
from workbench.models.calls import ModelFiles
from workbench.models.networks import NetworkModel
from workbench.store.files import PathLike, user_path
from workbench.units import counted

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

DEFAULT_NUM_LOGOS = 12


class SequenceModel(NetworkModel):
    """A trained convolutional network on DNA.

    >>> import random, pandas as pd
    >>> texts = {f"s{n}": "".join(random.Random(n).choices("ACGT", k=30)) for n in range(100)}
    >>> with open("peaks.fa", "w") as file:
    ...     file.writelines(f">{name}\\n{text}\\n" for name, text in texts.items())
    >>> targets = pd.DataFrame({"name": list(texts), "bound": ["GAT" in text for text in texts.values()]})
    >>> data = wb.read_sequences("peaks.fa", targets=targets.astype({"bound": int}))
    >>> model = wb.train(data, wb.SequenceCNN(conv_filters=4, epochs=1)).result()
    """

    def evaluate(self, split: str = "test", *, data: Any = None) -> dict[str, float]:
        """The mean of each of `metrics` over the targets that have it, and the `count` of sequences.

        split: "train", "valid" or "test".
        data: other Sequences with the same length and targets. Copies of the model's training sequences are left
            out, unless `split` is "train".

        >>> list(model.evaluate())
        ['auc', 'average_precision', 'count']
        """
        table = self.metrics(split, data=data)
        means = table.drop(columns=["count", "positives", "note"], errors="ignore").mean()
        return {**{name: float(mean) for name, mean in means.items()}, "count": int(table["count"].max())}

    def metrics(self, split: str = "test", *, data: Sequences | None = None) -> "pd.DataFrame":
        """Each target's `auc` and `average_precision`, or Pearson's `r` and `mse`. A `note` explains a gap.

        split: "train", "valid" or "test".
        data: other Sequences with the same length and targets.

        >>> list(model.metrics("valid").index)
        ['bound']
        """
        outputs = self._checked_outputs(data, needs_targets=True)
        return queries.ask_frame(calls.target_metrics(self.data.path, outputs, split)).set_index("target")

    def baselines(self, split: str = "test", *, data: Sequences | None = None) -> "pd.DataFrame":
        """Each target's `auc` beside `linear_auc`, of a linear model on k-mers and positions, and `gc_auc`.

        The last is that of GC content alone. For continuous targets the columns are `r`, `linear_r` and `gc_r`.

        split: "train", "valid" or "test".
        data: other Sequences with the same length and targets.

        >>> list(model.baselines().columns)
        ['auc', 'linear_auc', 'gc_auc']
        """
        metric = "auc" if self.settings["target_type"] == "binary" else "r"
        table = self.metrics(split, data=data)[[metric]]
        call = calls.baseline_metrics(self.data.path, (data or self.data).path, split, metric == "auc")
        return table.join(queries.ask_frame(call).set_axis(table.index).add_suffix(f"_{metric}"))

    def curves(
        self, split: str = "test", *, data: Sequences | None = None, targets: Iterable[str] | str | None = None
    ) -> "Figure":
        """Each target's ROC curve and its curve of precision against recall, with the AUCs in the legend.

        Of more than ten targets, a few are in colour and the rest in grey. A notebook shows a list to choose from.

        split: "train", "valid" or "test".
        data: other Sequences with the same length and targets.
        targets: those to colour, up to ten; by default some from the best to the worst.

        >>> len(model.curves().axes)
        2
        """
        if self.settings["target_type"] != "binary":
            raise InputError("These curves need binary targets. For continuous ones, see metrics().")
        chosen = None if targets is None else arguments.listed_targets(targets, self.settings["targets"])
        outputs = self._checked_outputs(data, needs_targets=True)
        points = queries.ask_frame(calls.target_curves(self.data.path, outputs, split))
        return views("workbench.families.dna.views.curves").curves(points, self.baselines(split, data=data), chosen)

    def predict(self, sequences: Any = None, *, encoding: str | None = None) -> "pd.DataFrame":
        """A column for each target, and a row for each sequence that is given, in their order.

        sequences: text or the name of one of the model's own; a list, dict or Series of those; a DataFrame with the
            column `sequence`; a FASTA file; or Sequences. By default all of the model's own.
        encoding: of that file, as in `read_sequences`.

        >>> model.predict("GAT" * 10).shape
        (1, 1)
        """
        if arguments.is_file(sequences):
            sequences = read_sequences(sequences, encoding=encoding)
        if sequences is None or isinstance(sequences, Sequences):
            return queries.ask_frame(calls.predictions(self._checked_outputs(sequences, needs_targets=False)))
        texts, index = arguments.listed_sequences(sequences)
        try:
            predictions = queries.ask_frame(calls.predict(self._files, texts))
        except InputError:
            if _looks_like_path(sequences):  # the reader expands a pattern, or says that there is no such file
                return self.predict(read_sequences(sequences, encoding=encoding))
            raise
        return predictions if index is None else predictions.set_axis(index)

    def network(self) -> Any:
        """A torch module from one-hot `(n, 4, length)`, in the order ACGT, to the `(n, targets)` values of `predict`.

        It is a new copy on the CPU, made of plain layers, as tangermeme and Captum take it. A column of zeros counts
        as N. Unlike any other call, this imports torch into your kernel.

        >>> import torch
        >>> model.network()(torch.eye(4)[:, [2, 0, 3] * 10][None]).shape
        torch.Size([1, 1])
        """
        return resolve_name("workbench.families.dna.worker.plain_network:plain_network")(self._files.folder)

    def motifs(self, database: PathLike | None = None, *, encoding: str | None = None) -> "pd.DataFrame":
        """For each first-layer filter its `consensus`, `sites`, `bits`, `influence` and most affected `target`.

        database: a file of motifs, for each filter's best `match` there, with Tomtom's `p_value` and `q_value`.
            It is in MEME's text format, or in that of JASPAR, HOCOMOCO, HOMER, CIS-BP or TRANSFAC.
        encoding: of that file, as in `read_sequences`.

        >>> len(model.motifs())
        4
        """
        source = None
        if database is not None:
            extras.require("dna", "Matching motifs")
            source = _existing_file(database, "database", encoding)
        return _ask_and_warn(calls.motifs(self._files, source)).set_index("filter")

    def logos(self, filters: Iterable[int] | int | None = None) -> "Figure":
        """A figure of sequence logos.

        filters: their numbers; by default the twelve of most influence.

        >>> len(model.logos([0, 1]).axes)
        2
        """
        extras.require("dna", "Drawing logos")
        matrices = queries.ask(calls.filters(self._files))
        if filters is None:
            filters = self.motifs().index[:DEFAULT_NUM_LOGOS]
        numbers = list(filters) if isinstance(filters, Iterable) else [filters]
        if not numbers or not set(numbers) <= set(range(len(matrices))):
            raise InputError(f"filters= must list numbers from 0 to {len(matrices) - 1}.")
        by_label = {f"filter {number}": matrices[number] for number in numbers}
        return views("workbench.families.dna.views.logos").logos_figure(by_label)

    def mutagenesis(self, sequence: str, target: str | None = None) -> "pd.DataFrame":
        """For each position its `base`, the change that `A`, `C`, `G` or `T` there makes, and the `loss` and `gain`.

        sequence: its text, or the name of one of the model's own.
        target: by default the one that is predicted highest.

        >>> len(model.mutagenesis("s0"))
        30
        """
        if target is not None:
            arguments.listed_targets([target], self.settings["targets"])
        return queries.ask_frame(calls.mutagenesis(self._files, str(sequence), target))

    def mutagenesis_map(
        self, sequence: str, target: str | None = None, *, window: tuple[int, int] | None = None
    ) -> "Figure":
        """`mutagenesis` as a heat map, under a logo whose letters are as tall as their loss.

        Of more than 120 bases it shows a window, under a strip of the whole. A notebook has a slider that moves it.

        sequence: its text, or the name of one of the model's own.
        target: by default the one that is predicted highest.
        window: (start, stop), counted from 0; by default the 80 bases that matter most.

        >>> model.mutagenesis_map("s0", "bound").savefig("s0.png")
        """
        extras.require("dna", "Drawing logos")
        if window is not None:
            window = arguments.checked_window(window, self.settings["length"])
        return views("workbench.families.dna.views.mutagenesis").mutagenesis(self.mutagenesis(sequence, target), window)

    def variants(self, vcf: PathLike, genome: PathLike, *, encoding: str | None = None) -> "pd.DataFrame":
        """For each alternative allele and target, `ref_pred`, `alt_pred` and their difference `sad`.

        A variant whose `status` is not "ok", as when its reference allele is not the genome's, has no scores. If so
        many disagree with the genome that it must be another build, that is an error.

        vcf: a file of variants.
        genome: the FASTA file that their positions refer to.
        encoding: of both, as in `read_sequences`.

        >>> with open("one.vcf", "w") as file:
        ...     print("s0", 15, "rs1", texts["s0"][14], "N", sep="\\t", file=file)
        >>> model.variants("one.vcf", "peaks.fa")["status"].tolist()
        ['ok']
        """
        extras.require("dna", "Reading a genome")
        files = _existing_file(vcf, "vcf", encoding), _existing_file(genome, "genome", encoding)
        table = queries.ask_frame(calls.variants(self._files, *files))
        unscored = table[table["status"] != "ok"].drop_duplicates(["chrom", "position", "alt"])
        if len(unscored):
            first = unscored.iloc[0]
            warnings.warn(
                f"Could not score {counted(len(unscored), 'variant')}, such as {first['chrom']}:{first['position']} "
                f"({first['status']}). The column `status` says why for each.",
                stacklevel=2,
            )
        return table

    def __repr__(self) -> str:
        settings = self.settings
        return f"Model {self._name!r}: {counted(len(settings['targets']), 'target')} from {settings['length']:,} bases"

    def _inference(self, files: ModelFiles) -> Callable[[Output], Call[None]]:
        return partial(calls.infer, files)

    def _checked_outputs(self, data: object, *, needs_targets: bool) -> ModelFiles:
        """Return the stored predictions for the model's data, or for other data once it is known to fit the model."""
        if data is None:
            return self._vectors
        if not isinstance(data, Sequences):
            raise InputError("data= must be what wb.read_sequences returns.")
        length = self.settings["length"]
        if data.length != length:
            raise InputError(
                f"The model takes {length} bases, and these sequences have {data.length}. To trim or pad them, "
                f"pass wb.read_sequences(path, length={length})."
            )
        if needs_targets:
            missing = [name for name in self.settings["targets"] if name not in data.targets]
            if missing:
                hint = suggest(missing[0], data.targets)
                raise InputError(f"The data lacks the model's target {missing[0]!r}. {hint}")
        return self._outputs(data)


def _looks_like_path(given: object) -> bool:
    """Return whether this is a short string with a slash, a wildcard or a file's suffix."""
    return isinstance(given, str) and len(given) < 250 and bool(re.search(r"[/*]|\.[a-z]+$", given))


def _existing_file(given: PathLike, argument: str, encoding: str | None) -> Source:
    """Describe a file for a query. It needs no digest, which would be slow for a genome."""
    path = user_path(given)
    if not path.is_file():
        raise InputError(f"{argument}= takes one file, and {path} is {'a folder' if path.is_dir() else 'not one'}.")
    options, size = checked_options(encoding=encoding), path.stat().st_size
    return Source(path=str(path), label=path.name, size=size, stamp=None, digest="", options=options)


def _ask_and_warn(call: Call[ArrowTable]) -> "pd.DataFrame":
    """Run a query that reads a user's files, and repeat its readers' warnings in this process."""
    table = queries.ask(call)
    for text in json.loads(table.schema.metadata[calls.WARNINGS]):
        warnings.warn(text, stacklevel=3)
    return table.to_pandas()
