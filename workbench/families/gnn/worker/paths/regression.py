"""The ridge regression that a `PathNetwork` starts as. It gives each block of averages a weight.

With few labels, a network alone cannot tell the useful paths from the others. The weights are those under which the
training labels are likeliest, as in a Gaussian process, and the regression best predicts the validation labels.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

ROUNDS = 40
SMALLEST_SCALE = 0.03  # of a block, so that the network may still find a use for it


class Regression(NamedTuple):
    scales: Tensor  # [blocks]
    coefficients: Tensor  # [outputs, columns], for the scaled blocks


def fit_regression(blocks: list[Tensor], truth: Tensor, num_train: int) -> Regression:
    """Fit to the first `num_train` nodes. The others are for validation.

    blocks: each [nodes, its width], centred, and with rows of about unit length.
    truth: [nodes, outputs], centred.
    """
    kernels = torch.empty(len(blocks), len(truth), num_train)
    for block, kernel in zip(blocks, kernels, strict=True):
        torch.mm(block, block[:num_train].T, out=kernel)
    train, valid = truth[:num_train].double(), truth[num_train:].double()
    logits = torch.zeros(len(blocks), requires_grad=True)
    log_ridge = torch.zeros((), requires_grad=True)
    optimizer = torch.optim.Adam([logits, log_ridge], lr=0.2)
    for _ in range(ROUNDS):
        shares = logits.softmax(dim=0)
        kernel = torch.tensordot(shares, kernels, dims=1).double()
        factor = torch.linalg.cholesky(kernel[:num_train] + (0.01 + log_ridge.exp() / 4) * torch.eye(num_train))
        duals = torch.cholesky_solve(train, factor)
        loss = num_train * ((duals * train).sum() + 1e-9).log() + 2 * factor.diagonal().log().sum()
        cosine = functional.cosine_similarity((kernel[num_train:] @ duals).flatten(), valid.flatten(), dim=0)
        loss = loss + len(valid) * (1.01 - cosine * cosine.abs()).log()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    shares, duals = shares.detach(), duals.detach().float()
    scales = shares.sqrt().clamp(min=SMALLEST_SCALE)
    parts = [factor * duals.T @ block[:num_train] for factor, block in zip(shares / scales, blocks, strict=True)]
    return Regression(scales, torch.hstack(parts))
