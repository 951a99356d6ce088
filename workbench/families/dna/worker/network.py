"""Basset's network (Kelley, Snoek and Rinn 2016), with its layer sizes derived from the sequences' length.

Activations are laid out channels last, and max pooling comes before the ReLU. Neither changes the function,
and both save passes over memory.

Codes are bases as small numbers: 0 to 3 are A, C, G and T, and 4 is unknown.
"""

import math
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from workbench.families.dna.worker.codes import ONE_HOT, reverse_complement
from workbench.models.calls import ModelFiles
from workbench.models.model import MANIFEST, read_model_manifest
from workbench.models.worker.devices import device_of
from workbench.models.worker.networks.dropout import drop_many
from workbench.models.worker.networks.training import load_weights, read_arrays
from workbench.store.files import Json, stamp_of

ROWS_AT_ONCE = 128
# The settings that have a value for each convolutional layer.
LAYER_SETTINGS = ("conv_filters", "conv_filter_sizes", "conv_filter_strides", "pool_width", "conv_dropouts")


class Convolution(nn.Module):
    """Convolution, batch normalisation, pooling, ReLU and dropout, on [n, channels, 1, positions]."""

    def __init__(
        self, inputs: int, filters: int, size: int, stride: int, pool: int, dropout: float, pool_op: str
    ) -> None:
        super().__init__()
        padding = (size - 1) // 2
        self.conv = nn.Conv2d(inputs, filters, (1, size), stride=(1, stride), padding=(0, padding), bias=False)
        self.norm = nn.BatchNorm2d(filters)
        self.dropout = dropout
        self.size = size
        self._pool_width = pool
        self._pool_op = pool_op

    def scan(self, x: Tensor) -> Tensor:
        """Return each filter's normalised response at each position."""
        if self.size % 2 == 0:  # an even width needs one more position on the right to keep the length
            x = functional.pad(x, (0, 1))
        return self.norm(self.conv(x))

    def pool(self, x: Tensor) -> Tensor:
        width = (1, min(self._pool_width, x.shape[3]))
        if self._pool_op == "max":
            pooled = functional.max_pool2d(x, width, ceil_mode=True).relu()
        else:
            pooled = functional.avg_pool2d(x.relu(), width, ceil_mode=True)
        return drop_many(pooled, self.dropout if self.training else 0.0)

    def forward(self, x: Tensor) -> Tensor:
        return self.pool(self.scan(x))


class Network(nn.Module):
    """Convolutional layers, then dense ones, then a linear layer with an output for each target.

    The names of the submodules and buffers are the keys of the stored weights.
    """

    centre: Tensor
    spread: Tensor

    def __init__(self, settings: Json) -> None:
        super().__init__()
        self.settings = settings
        self.multiplications = 0  # in the convolutions, for one sequence

        channels = 4
        length = settings["length"]
        layers = []
        for filters, size, stride, pool, dropout in zip(*(settings[name] for name in LAYER_SETTINGS), strict=True):
            layers.append(Convolution(channels, filters, size, stride, pool, dropout, settings["pool_op"]))
            positions = math.ceil(length / stride)
            self.multiplications += positions * channels * filters * size
            channels = filters
            length = math.ceil(positions / pool)
        self.first = layers[0]  # kept apart, since its filters are read as motifs
        self.convolutions = nn.Sequential(*layers[1:])

        self.dense = nn.Sequential()
        features = channels * length
        for units, dropout in zip(settings["hidden_units"], settings["hidden_dropouts"], strict=True):
            linear = nn.Linear(features, units, bias=False)
            self.dense.extend([linear, nn.BatchNorm1d(units), nn.ReLU(), nn.Dropout(dropout)])
            features = units

        num_targets = len(settings["targets"])
        self.last = nn.Linear(features, num_targets)
        # The last layer's outputs are multiplied by `spread`, and `centre` is added. So continuous targets are learnt
        # in units of their own standard deviation.
        self.register_buffer("centre", torch.zeros(num_targets))
        self.register_buffer("spread", torch.ones(num_targets))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def one_hot(self, codes: np.ndarray) -> Tensor:
        """Turn [n, length] codes into the [n, 4, 1, length] input of the first layer."""
        rows = torch.as_tensor(ONE_HOT.take(codes, axis=0), device=self.centre.device)
        return rows[:, None].permute(0, 3, 1, 2)

    def after_first(self, pooled: Tensor) -> tuple[Tensor, Tensor]:
        """Run the layers that follow the first. Return the hidden vectors, and the logits or values."""
        hidden = self.dense(self.convolutions(pooled).permute(0, 2, 3, 1).flatten(1))
        return hidden, self.last(hidden) * self.spread + self.centre

    def forward(self, codes: np.ndarray) -> tuple[Tensor, Tensor]:
        return self.after_first(self.first(self.one_hot(codes)))

    def activate(self, outputs: Tensor) -> Tensor:
        """Turn the last layer's outputs into predictions."""
        if self.settings["target_type"] == "binary":
            return outputs.sigmoid()
        if self.settings["target_type"] == "positive":
            return outputs.relu()
        return outputs

    @torch.no_grad()
    def outputs(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return [n, units] hidden vectors and [n, targets] predictions, averaged over the strands it trained on."""
        blocks = []
        for start in range(0, len(codes), ROWS_AT_ONCE):
            strands = [codes[start : start + ROWS_AT_ONCE]]
            if self.settings["reverse_complement"]:
                strands.append(reverse_complement(strands[0]))
            by_strand = [torch.cat([self.activate(outputs), hidden], dim=1) for hidden, outputs in map(self, strands)]
            blocks.append(torch.stack(by_strand).mean(dim=0))
        num_targets = len(self.centre)
        side_by_side = torch.cat(blocks).cpu().numpy()
        return side_by_side[:, num_targets:], side_by_side[:, :num_targets]


def stored_network(model: ModelFiles) -> Network:
    """Load a model's network, onto the device that trained it if this machine has one."""
    return _load(model.folder, device_of(model), *stamp_of(model.folder / MANIFEST))


@lru_cache(2)
def _load(folder: Path, device: str, *_stamp: int) -> Network:
    """Load a network. `_stamp` changes with the manifest file, so a rewritten model misses the cache."""
    if device != "cpu":
        torch.backends.cudnn.allow_tf32 = False  # its rounding is as large as the effect of many a mutation
    return read_network(folder).to(device)


def read_network(folder: Path) -> Network:
    network = Network(read_model_manifest(folder)["settings"])
    load_weights(network, read_arrays(folder / "weights.npz"))
    return network.eval()
