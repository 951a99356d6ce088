"""A trained network as plain torch layers, for tools that explain it. The kernel imports this for `model.network()`.

DeepLIFT finds what is not linear by the classes of modules, and keeps one input and output for each. So every such step
is a module of its own, is called once, and changes nothing in place. All else is linear.
"""

import copy
import math
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval, fuse_linear_bn_eval

from workbench.errors import InputError
from workbench.families.dna.worker.network import Convolution, Network, read_network


class PlainNetwork(nn.Module):
    """Predicts [n, targets] from one-hot [n, 4, length] sequences, whose rows are A, C, G and T."""

    def __init__(self, layers: list[nn.Module], length: int, both_strands: bool) -> None:
        super().__init__()
        self.length = length
        self.strand = nn.Sequential(*layers)
        twins = (layer if isinstance(layer, nn.Conv1d | nn.Linear) else copy.deepcopy(layer) for layer in layers)
        self.other_strand = nn.Sequential(*twins) if both_strands else None  # it shares the weights

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[1:] != (4, self.length):
            raise InputError(f"The network takes one-hot sequences as (n, 4, {self.length}), and got {tuple(x.shape)}.")
        x = x.to(next(self.parameters()).dtype)
        x = x + (1 - x.sum(dim=1, keepdim=True)) / 4  # a column of zeros is N, which is a quarter of each base
        if self.other_strand is None:
            return self.strand(x)
        return (self.strand(x) + self.other_strand(x.flip(1, 2))) / 2


class MaxPool(nn.Module):
    """Max pooling of values that are not negative, in rounds of max(a, b) = a + ReLU(b - a).

    Captum's rule for torch's own max pooling loses part of the attributions, and its rule for ReLU loses none.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.rounds = nn.ModuleList(nn.ReLU() for _ in range((width - 1).bit_length()))

    def forward(self, x: Tensor) -> Tensor:
        windows = nn.functional.pad(x, (0, -x.shape[2] % self.width)).unflatten(2, (-1, self.width))
        for relu in self.rounds:
            half = (windows.shape[3] + 1) // 2
            a, b = windows[..., :half], windows[..., -half:]
            windows = a + relu(b - a)
        return windows[..., 0]


@torch.no_grad()
def plain_network(folder: Path) -> PlainNetwork:
    """Return a new copy of a stored model's network, on the CPU."""
    with torch.random.fork_rng(devices=[]), torch.device("cpu"):  # new layers draw from the user's random numbers
        network = read_network(folder)
        layers = list(_layers(network))
    return PlainNetwork(layers, network.settings["length"], network.settings["reverse_complement"]).eval()


def _layers(network: Network) -> Iterator[nn.Module]:
    """Yield the layers, without dropout, and with batch normalisation folded into the weights."""
    settings = network.settings
    length = settings["length"]
    for convolution, pool in zip((network.first, *network.convolutions), settings["pool_width"], strict=True):
        assert isinstance(convolution, Convolution)
        if convolution.size % 2 == 0:
            yield nn.ConstantPad1d((0, 1), 0.0)
        yield (scan := _in_one_dimension(fuse_conv_bn_eval(convolution.conv, convolution.norm)))
        yield nn.ReLU()
        length = math.ceil(length / scan.stride[0])
        if (width := min(pool, length)) > 1:
            yield MaxPool(width) if settings["pool_op"] == "max" else nn.AvgPool1d(width, ceil_mode=True)
        length = math.ceil(length / width)
    yield nn.Flatten()

    last = network.last
    last.weight *= network.spread[:, None]
    last.bias.mul_(network.spread).add_(network.centre)
    linears = [layer for layer in network.dense if isinstance(layer, nn.Linear)]
    norms = [layer for layer in network.dense if isinstance(layer, nn.BatchNorm1d)]
    # Its inputs were in the order of positions, and are now in that of filters.
    first = [*linears, last][0].weight
    first.copy_(first.unflatten(1, (length, -1)).transpose(1, 2).flatten(1).clone())
    for linear, norm in zip(linears, norms, strict=True):
        yield fuse_linear_bn_eval(linear, norm)
        yield nn.ReLU()
    yield last
    if settings["target_type"] != "continuous":
        yield nn.Sigmoid() if settings["target_type"] == "binary" else nn.ReLU()


def _in_one_dimension(conv: nn.Conv2d) -> nn.Conv1d:
    size = conv.kernel_size[1]
    flat = nn.Conv1d(conv.in_channels, conv.out_channels, size, conv.stride[1], (size - 1) // 2)
    flat.load_state_dict({"weight": conv.weight[:, :, 0], "bias": conv.bias})
    return flat
