"""Basset's network (Kelley, Snoek and Rinn 2016), with its sizes derived from the real input.

Activations are laid out channels last, and max pooling comes before the ReLU. Neither changes the function,
and both save passes over memory.
"""

import math
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from workbench.families.dna.worker.codes import COMPLEMENT, ONE_HOT
from workbench.models.calls import ModelFiles
from workbench.models.model import MANIFEST, read_model_manifest
from workbench.models.worker.devices import device_of
from workbench.models.worker.networks.dropout import drop_many
from workbench.models.worker.networks.training import load_weights, read_arrays
from workbench.store.files import Json, stamp_of

ROWS_AT_ONCE = 128


class Convolution(nn.Module):
    def __init__(
        self, inputs: int, filters: int, size: int, stride: int, pool: int, dropout: float, pool_op: str
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, filters, (1, size), (1, stride), (0, (size - 1) // 2), bias=False)
        self.norm, self.dropout = nn.BatchNorm2d(filters), dropout
        self.size, self._pool, self._pool_op = size, pool, pool_op

    def scan(self, x: Tensor) -> Tensor:
        """An even width needs one more position on the right to keep the length."""
        return self.norm(self.conv(x if self.size % 2 else functional.pad(x, (0, 1))))

    def pool(self, x: Tensor) -> Tensor:
        width = (1, min(self._pool, x.shape[3]))
        if self._pool_op == "max":
            return drop_many(functional.max_pool2d(x, width, ceil_mode=True).relu(), self.dropout * self.training)
        return drop_many(functional.avg_pool2d(x.relu(), width, ceil_mode=True), self.dropout * self.training)

    def forward(self, x: Tensor) -> Tensor:
        return self.pool(self.scan(x))


class Network(nn.Module):
    centre: Tensor
    spread: Tensor

    def __init__(self, settings: Json) -> None:
        super().__init__()
        self.settings, inputs, length, layers = settings, 4, settings["length"], []
        self.multiplications = 0  # for one sequence
        names = ("conv_filters", "conv_filter_sizes", "conv_filter_strides", "pool_width", "conv_dropouts")
        for filters, size, stride, pool, dropout in zip(*(settings[name] for name in names), strict=True):
            layers.append(Convolution(inputs, filters, size, stride, pool, dropout, settings["pool_op"]))
            self.multiplications += math.ceil(length / stride) * inputs * filters * size
            inputs, length = filters, math.ceil(math.ceil(length / stride) / pool)
        self.first, self.convolutions, self.dense = layers[0], nn.Sequential(*layers[1:]), nn.Sequential()
        inputs *= length
        for units, dropout in zip(settings["hidden_units"], settings["hidden_dropouts"], strict=True):
            linear = nn.Linear(inputs, units, bias=False)
            self.dense.extend([linear, nn.BatchNorm1d(units), nn.ReLU(), nn.Dropout(dropout)])
            inputs = units
        self.last = nn.Linear(inputs, len(settings["targets"]))
        # Continuous targets are learnt in units of their own spread.
        self.register_buffer("centre", torch.zeros(len(settings["targets"])))
        self.register_buffer("spread", torch.ones(len(settings["targets"])))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def one_hot(self, codes: np.ndarray) -> Tensor:
        """[n, 4, 1, length]."""
        return torch.as_tensor(ONE_HOT.take(codes, axis=0), device=self.centre.device)[:, None].permute(0, 3, 1, 2)

    def after_first(self, pooled: Tensor) -> tuple[Tensor, Tensor]:
        """Hidden vectors, and logits or values."""
        hidden = self.dense(self.convolutions(pooled).permute(0, 2, 3, 1).flatten(1))
        return hidden, self.last(hidden) * self.spread + self.centre

    def forward(self, codes: np.ndarray) -> tuple[Tensor, Tensor]:
        return self.after_first(self.first(self.one_hot(codes)))

    def activate(self, outputs: Tensor) -> Tensor:
        kind = self.settings["target_type"]
        return outputs.sigmoid() if kind == "binary" else outputs.relu() if kind == "positive" else outputs

    @torch.no_grad()
    def outputs(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Hidden vectors and predictions. If it was trained on both strands, they are the mean of both."""
        parts = []
        for start in range(0, len(codes), ROWS_AT_ONCE):
            block = codes[start : start + ROWS_AT_ONCE]
            strands = [block, COMPLEMENT[block[:, ::-1]]] if self.settings["reverse_complement"] else [block]
            found = [torch.cat([self.activate(out), hidden], dim=1) for hidden, out in map(self, strands)]
            parts.append(torch.stack(found).mean(dim=0))
        predictions, hidden = np.split(torch.cat(parts).cpu().numpy(), [len(self.centre)], axis=1)
        return hidden, predictions


def stored_network(model: ModelFiles) -> Network:
    """On the device that trained it, if that is here."""
    return _load(model.folder, device_of(model), *stamp_of(model.folder / MANIFEST))


@lru_cache(2)
def _load(folder: Path, device: str, *_stamp: int) -> Network:
    load_weights(network := Network(read_model_manifest(folder)["settings"]), read_arrays(folder / "weights.npz"))
    if device != "cpu":
        torch.backends.cudnn.allow_tf32 = False  # its rounding is as large as the effect of many a mutation
    return network.to(device).eval()
