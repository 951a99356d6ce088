"""The job that trains a network on DNA.

Codes are bases as small numbers: 0 to 3 are A, C, G and T, and 4 is unknown.
"""

import ctypes
import platform
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from workbench.families.dna.settings import AUGMENTATIONS, Settings
from workbench.families.dna.worker.augmentation import choose_augmentation
from workbench.families.dna.worker.codes import StoredSequences, reverse_complement, shifted
from workbench.families.dna.worker.gc_content import measure_gc
from workbench.families.dna.worker.kmers import KmerFitter
from workbench.families.dna.worker.linear_baseline import LinearBaseline
from workbench.families.dna.worker.motifs import bits, count_sites
from workbench.families.dna.worker.network import Network
from workbench.models.model import read_model_manifest
from workbench.models.worker import metrics
from workbench.models.worker.networks.training import Task, load_weights, read_arrays, train_network, weights_of
from workbench.models.worker.training import Training
from workbench.store.files import Json

MOST_VALIDATED = 20_000  # sequences, after each epoch
LIVE_SEQUENCES = 500  # from which the dashboard's logos are made
LIVE_LOGOS = 12
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def train(training: Training) -> None:
    _keep_freed_memory()
    train_network(training, SequenceTask(training))


def _keep_freed_memory() -> None:
    """Stop glibc from handing a batch's activations back to the system, for the next batch to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        for parameter, size in ((M_TRIM_THRESHOLD, 2**28), (M_MMAP_THRESHOLD, 2**25)):
            ctypes.CDLL(None).mallopt(parameter, size)


class SequenceTask(Task):
    """The network, data and optimizer that the shared loop `train_network` trains, validates and displays."""

    unit = "sequences"
    network: Network
    settings: Settings

    def __init__(self, training: Training) -> None:
        self._training = training
        self._data = data = StoredSequences(training.data.path)
        device, init = training.device, training.init
        self._is_binary = training.settings["target_type"] == "binary"
        self.criterion = "valid_auc" if self._is_binary else "valid_r"
        self._target_names = data.facts["targets"]
        self._rows = data.rows("train")
        self.size = len(self._rows)
        self._valid = data.some_rows("valid", MOST_VALIDATED)
        self._is_frozen = bool(init and init.freeze)
        self._by_target: list[float] = []  # the criterion, as it was last validated
        self._settle_augmentation()
        self.settings = settings = Settings(**training.settings)
        self.description = training.settings | {"targets": self._target_names}

        torch.manual_seed(settings.seed)
        self.network = Network(self.description)
        if init and not training.epoch:
            self._take_all_but_the_last_layer(init.model)
        self._start_at_the_mean()
        self.network.to(device).requires_grad_(not self._is_frozen)
        self.network.last.requires_grad_(True)
        trained = [parameter for parameter in self.network.parameters() if parameter.requires_grad]
        self._weights = [parameter for parameter in trained if parameter.ndim > 1]  # not biases or scales
        if settings.optimizer == "adam":
            self.optimizer = torch.optim.Adam(trained, betas=(settings.beta1, settings.beta2), fused=True)
        else:
            self.optimizer = torch.optim.RMSprop(trained, alpha=settings.momentum)
        validation = f"{len(self._valid):,} sequences" if len(self._valid) else "none, so the last epoch is kept"
        training.note(device=device, validation=validation)

    def _settle_augmentation(self) -> None:
        """Fill in what the plan left open. A run that has a checkpoint keeps what it has trained with."""
        training = self._training
        if training.last_checkpoint:
            stored = read_model_manifest(training.last_checkpoint)["settings"]
            chosen = {name: stored[name] for name in (*AUGMENTATIONS, "pool_width", "reasons") if name in stored}
        else:
            training.phase("fitting a linear model")
            fitter = KmerFitter(self._data, self._is_binary)
            may_unpool = bool(training.plan.get("may_unpool"))
            chosen = choose_augmentation(fitter, training.settings, may_unpool=may_unpool, is_frozen=self._is_frozen)
            self._report_baselines(fitter)
        training.settings.update(chosen)
        training.note(**chosen)

    def _take_all_but_the_last_layer(self, checkpoint: Path) -> None:
        earlier = read_arrays(checkpoint / "weights.npz")
        kept = {name: array for name, array in earlier.items() if name.startswith(("first", "convolutions", "dense"))}
        load_weights(self.network, {**weights_of(self.network), **kept})

    def _start_at_the_mean(self) -> None:
        """Centre the network's outputs on the targets' means, and scale continuous ones by the targets' spread."""
        sample = self._data.some_rows("train", 50_000)
        targets = torch.from_numpy(self._data.targets[sample].astype(np.float32))
        if self._is_binary:
            self.network.centre.copy_(targets.mean(dim=0).logit(1e-3))
        else:
            self.network.centre.copy_(targets.mean(dim=0))
            self.network.spread.copy_(targets.std(dim=0).clamp(min=1e-6))

    def _report_baselines(self, fitter: KmerFitter) -> None:
        """Tell the dashboard how well the linear model predicts the targets, and how well GC content alone."""
        if not len(self._valid):
            return
        for key, method, by_target in (
            ("baseline", "a linear model", LinearBaseline(fitter).measure(self._data, self._valid)),
            ("lower_baseline", "GC content", measure_gc(self._data, self._data, self._valid, self._is_binary)),
        ):
            if not np.isnan(mean := metrics.mean_known(by_target)):
                self._training.note(**{key: {"method": method, self.criterion: mean}})

    def train_epoch(self, epoch: int, advance: Callable[[int], None]) -> float:
        rng = np.random.default_rng([self.settings.seed, epoch])
        self.network.train(not self._is_frozen)
        # Batches of nearly equal size, since batch normalisation fails on a last batch of one sequence.
        batches = np.array_split(rng.permutation(self._rows), max(1, self.size // self.settings.batch_size))
        total_loss = 0.0
        for rows in batches:
            _, outputs = self.network(self._augmented(self._data.codes(rows), rng))
            truth = torch.as_tensor(self._data.targets[rows].astype(np.float32), device=outputs.device)
            loss = self._loss(outputs, truth)
            self.optimizer.zero_grad()
            loss.backward()
            self._update(len(rows))
            total_loss += loss.item() * len(rows)
            advance(len(rows))
        return total_loss / self.size

    def _augmented(self, codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Take a random strand of each sequence, and shift it by a few bases, if the settings ask for these."""
        if self.settings.reverse_complement:
            codes = np.where(rng.random((len(codes), 1)) < 0.5, codes, reverse_complement(codes))
        return shifted(codes, self.settings.shift or 0, rng)

    def _loss(self, outputs: Tensor, truth: Tensor) -> Tensor:
        """Return the loss, summed over the targets and averaged over the sequences."""
        if self._is_binary:
            return functional.binary_cross_entropy_with_logits(outputs, truth, reduction="sum") / len(truth)
        return ((outputs - truth) / self.network.spread).square().sum() / len(truth)

    @torch.no_grad()
    def _update(self, batch_size: int) -> None:
        """Add the penalties' gradients, take the optimizer's step, and clip the norm of each unit's weights."""
        l1, l2 = self.settings.coef_l1, self.settings.coef_l2
        if l1 or l2:
            for weight in self._weights:
                assert weight.grad is not None
                weight.grad += (l1 * weight.sign() + l2 * weight) / batch_size  # Basset adds them to the summed loss
        self.optimizer.step()
        if longest := self.settings.weight_norm:
            for weight in self._weights:
                lengths = torch.linalg.vector_norm(weight, dim=tuple(range(1, weight.ndim)), keepdim=True)
                weight.mul_((longest / lengths).clamp(max=1))

    def validate(self) -> Json:
        if not len(self._valid):
            return {}
        _, predictions = self.network.outputs(self._data.codes(self._valid))
        measure = metrics.auc if self._is_binary else metrics.pearson
        self._by_target = list(map(measure, self._data.targets[self._valid].T, predictions.T))
        mean = metrics.mean_known(self._by_target)
        return {} if np.isnan(mean) else {self.criterion: mean}

    def show(self, epoch: int) -> None:
        """Draw the map, and send the dashboard each target's metric and the logos of the most informative filters."""
        codes = self._data.codes(self._training.sample)
        vectors, _ = self.network.outputs(codes)
        self._training.draw(epoch, vectors)
        matrices, sites = count_sites(self.network, codes[:LIVE_SEQUENCES])
        clearest = np.argsort(-bits(matrices).sum(axis=1) * np.log1p(sites))[:LIVE_LOGOS]
        by_target = zip(self._target_names, self._by_target, strict=False)
        panel = {
            "measure": self.criterion,
            "targets": {name: None if np.isnan(value) else round(value, 4) for name, value in by_target},
            "filters": {f"filter {number}": matrices[number].round(3).tolist() for number in clearest},
        }
        self._training.set_panel(panel)
