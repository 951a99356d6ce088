"""The dense network over a node's averages, which lie side by side in blocks: one or two for each path."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from workbench.families.gnn.worker.paths.regression import fit_regression
from workbench.models.worker.networks.dropout import drop, drop_many

GAIN = 2  # of each layer at the start. Its square turns the regression's outputs into logits


class Averages(NamedTuple):
    x: Tensor  # [nodes, the blocks' widths together]
    count: int  # type: ignore[assignment]  # of nodes


class PathNetwork(nn.Module):
    """Weighs each block, and applies one hidden layer. In training, whole blocks are dropped as well as values."""

    block_of_column: Tensor
    mean: Tensor
    spread: Tensor

    def __init__(self, widths: list[int], hidden: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self._widths = widths
        self.register_buffer("block_of_column", torch.repeat_interleave(torch.tensor(widths)), persistent=False)
        self.register_buffer("mean", torch.zeros(sum(widths)))
        self.register_buffer("spread", torch.ones(len(widths)))
        self.log_weights = nn.Parameter(torch.zeros(len(widths)))
        self.hidden = nn.Linear(sum(widths), hidden)
        self.output = nn.Linear(hidden, outputs)

    def start_as_regression(self, sample: np.ndarray, rows: np.ndarray, truth: np.ndarray, num_train: int) -> None:
        """Centre and scale the blocks by a `sample` of rows, and set the layers to the result of `fit_regression`."""
        self.mean[:] = torch.from_numpy(sample.mean(axis=0))
        variances = np.bincount(self.block_of_column.numpy(), sample.var(axis=0))
        self.spread[:] = torch.from_numpy(np.sqrt(variances).clip(0.01))
        x = (torch.from_numpy(rows) - self.mean) / self.spread[self.block_of_column]
        shares = torch.from_numpy(truth[:num_train].mean(axis=0))
        centre = x[:num_train].mean(dim=0)
        regression = fit_regression(
            list((x - centre).split(self._widths, dim=1)), torch.from_numpy(truth) - shares, num_train
        )
        with torch.no_grad():
            self.mean += centre * self.spread[self.block_of_column]
            self.log_weights[:] = regression.scales.log()
            # The hidden layer holds the regression's outputs in random directions, beside its own random start.
            directions = GAIN * nn.init.orthogonal_(torch.empty(self.output.weight.T.shape))
            self.hidden.weight += directions @ regression.coefficients
            self.hidden.bias.zero_()
            self.output.weight[:] = directions.T
            self.output.bias[:] = GAIN**2 * (shares - 0.5)

    def forward(self, inputs: Averages) -> tuple[Tensor, Tensor]:
        """Return the logits and the hidden vectors."""
        weights = self.log_weights.exp() / self.spread
        if not self.training:  # the scaling is folded into the layer, which saves passes over the rows
            matrix = self.hidden.weight * weights[self.block_of_column]
            hidden = functional.elu(functional.linear(inputs.x, matrix, self.hidden.bias - matrix @ self.mean))
            return self.output(hidden), hidden
        weights = drop(weights.expand(inputs.count, -1), self.dropout / 2)
        x = drop_many(inputs.x - self.mean, self.dropout) * weights.index_select(1, self.block_of_column)
        hidden = functional.elu(self.hidden(x))
        return self.output(drop(hidden, self.dropout)), hidden
