"""The job that trains a network on DNA."""

import ctypes
import platform
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from workbench.families.dna.worker.codes import COMPLEMENT, UNKNOWN, StoredSequences
from workbench.families.dna.worker.gc_content import measure_gc
from workbench.families.dna.worker.motifs import bits, count_sites
from workbench.families.dna.worker.network import Network
from workbench.models.worker import metrics
from workbench.models.worker.live_map import Moment, record_sample
from workbench.models.worker.networks.training import Task, load_weights, read_arrays, train_network, weights_of
from workbench.models.worker.training import Training
from workbench.store.files import Json

MOST_VALIDATED = 20_000
LIVE_SEQUENCES, LIVE_LOGOS = 500, 12
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def train(training: Training) -> None:
    _keep_freed_memory()
    train_network(training, SequenceTask(training))


def _keep_freed_memory() -> None:
    """Else glibc hands a batch's activations back to the system, and the next batch faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        for parameter, size in ((M_TRIM_THRESHOLD, 2**28), (M_MMAP_THRESHOLD, 2**25)):
            ctypes.CDLL(None).mallopt(parameter, size)


class SequenceTask(Task):
    unit = "sequences"
    network: Network

    def __init__(self, training: Training) -> None:
        self._context, self._data = training.context, StoredSequences(training.data.path)
        context, data, device, init = self._context, self._data, training.device, self._context.params["init"]
        self.description = settings = {**training.settings, "targets": data.facts["targets"]}
        self._rows = data.rows("train")
        valid = data.rows("valid") if "valid" in data.facts["splits"] else np.zeros(0, int)
        self._valid, self.size = valid[:: 1 + len(valid) // MOST_VALIDATED], len(self._rows)
        self._is_binary, self._is_frozen = settings["target_type"] == "binary", bool(init and init["freeze"])
        self._measure, self._by_target = "auc" if self._is_binary else "r", list[float]()
        self.criterion = f"valid_{self._measure}"
        torch.manual_seed(settings["seed"])
        self.network = Network(settings)
        if init and not training.epoch:
            earlier = read_arrays(training.earlier("model") / "weights.npz")
            kept = {name: own for name, own in earlier.items() if name.startswith(("first", "convolutions", "dense"))}
            load_weights(self.network, {**weights_of(self.network), **kept})
        self._start_at_the_mean()
        self.network.to(device).requires_grad_(not self._is_frozen).last.requires_grad_(True)
        trained = [parameter for parameter in self.network.parameters() if parameter.requires_grad]
        self._weights = [parameter for parameter in trained if parameter.ndim > 1]
        if settings["optimizer"] == "adam":
            self.optimizer = torch.optim.Adam(trained, betas=(settings["beta1"], settings["beta2"]), fused=True)
        else:
            self.optimizer = torch.optim.RMSprop(trained, alpha=settings["momentum"])
        validation = f"{len(self._valid):,} sequences" if len(valid) else "none, so the last epoch is kept"
        context.emit("facts", facts={"device": device, "validation": validation})
        if len(valid) and not np.isnan(gc := metrics.mean_known(measure_gc(data, data, self._valid, self._is_binary))):
            context.emit("facts", facts={"baseline": {"method": "GC content", self.criterion: gc}})

    def _start_at_the_mean(self) -> None:
        values = torch.from_numpy(self._data.targets[self._rows[:: 1 + self.size // 50_000]].astype(np.float32))
        self.network.centre.copy_(values.mean(dim=0).logit(1e-3) if self._is_binary else values.mean(dim=0))
        if not self._is_binary:
            self.network.spread.copy_(values.std(dim=0).clamp(min=1e-6))

    def train_epoch(self, epoch: int, advance: Callable[[int], None]) -> float:
        settings, total = self.description, 0.0
        rng = np.random.default_rng([settings["seed"], epoch])
        self.network.train(not self._is_frozen)
        # Even batches: a last one of a single sequence could not be normalised.
        for rows in np.array_split(rng.permutation(self._rows), max(1, self.size // settings["batch_size"])):
            _, outputs = self.network(self._augmented(self._data.codes(rows), rng))
            truth = torch.as_tensor(self._data.targets[rows].astype(np.float32), device=outputs.device)
            loss = self._loss(outputs, truth)
            self.optimizer.zero_grad()
            loss.backward()
            self._update(len(rows))
            total += loss.item() * len(rows)
            advance(len(rows))
        return total / self.size

    def _augmented(self, codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self.description["reverse_complement"]:
            codes = np.where(rng.random((len(codes), 1)) < 0.5, codes, COMPLEMENT[codes[:, ::-1]])
        if shift := self.description["shift"]:
            padded = np.pad(codes, ((0, 0), (shift, shift)), constant_values=UNKNOWN)
            windows = np.lib.stride_tricks.sliding_window_view(padded, codes.shape[1], axis=1)
            codes = windows[np.arange(len(codes)), rng.integers(2 * shift + 1, size=len(codes))]
        return codes

    def _loss(self, outputs: Tensor, truth: Tensor) -> Tensor:
        """Summed over the targets, and averaged over the sequences."""
        if self._is_binary:
            return functional.binary_cross_entropy_with_logits(outputs, truth, reduction="sum") / len(truth)
        return ((outputs - truth) / self.network.spread).square().sum() / len(truth)

    @torch.no_grad()
    def _update(self, count: int) -> None:
        l1, l2, longest = (self.description[name] for name in ("coef_l1", "coef_l2", "weight_norm"))
        for weight in self._weights if l1 or l2 else ():
            weight.grad += (l1 * weight.sign() + l2 * weight) / count  # Basset adds them to a batch's summed loss
        self.optimizer.step()
        for weight in self._weights if longest else ():
            lengths = torch.linalg.vector_norm(weight, dim=tuple(range(1, weight.ndim)), keepdim=True)
            weight.mul_((longest / lengths).clamp(max=1))

    def validate(self) -> Json:
        if not len(self._valid):
            return {}
        _, predictions = self.network.outputs(self._data.codes(self._valid))
        measure = metrics.auc if self._is_binary else metrics.pearson
        self._by_target = list(map(measure, self._data.targets[self._valid].T, predictions.T))
        return {} if np.isnan(mean := metrics.mean_known(self._by_target)) else {self.criterion: mean}

    def show(self, moment: Moment | int) -> None:
        codes = self._data.codes(self._data.sample)
        record_sample(self._context, self._data, moment, self.network.outputs(codes)[0], "cosine")
        matrices, sites = count_sites(self.network, codes[:LIVE_SEQUENCES])
        clearest = np.argsort(-bits(matrices).sum(axis=1) * np.log1p(sites))[:LIVE_LOGOS]
        by_target = zip(self.description["targets"], self._by_target, strict=False)
        panel = {
            "measure": self.criterion,
            "targets": {name: None if np.isnan(value) else round(value, 4) for name, value in by_target},
            "filters": {f"filter {number}": matrices[number].round(3).tolist() for number in clearest},
        }
        self._context.emit("panel", panel=panel)
