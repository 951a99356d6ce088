"""Torch loops in several styles, for snapshots. Run as a script: STYLE STEPS.

Each prints a digest of all that it trains after every optimizer step.
"""

import hashlib
import sys

import torch
from torch import nn


def digest(*parts):
    """Return a hash of the state of networks, optimizers and schedulers."""

    def plain(state):
        if isinstance(state, dict):
            return [(key, plain(value)) for key, value in state.items()]
        if isinstance(state, list | tuple):
            return [plain(value) for value in state]
        return hashlib.sha1(state.clone().numpy().tobytes()).hexdigest() if torch.is_tensor(state) else state

    return hashlib.sha1(repr([plain(part.state_dict()) for part in parts]).encode()).hexdigest()


def network(width=16):
    return nn.Sequential(nn.Linear(8, width), nn.BatchNorm1d(width), nn.Dropout(0.1), nn.Linear(width, 8))


def loss_of(net):
    return (net(torch.randn(16, 8)) - 1).square().mean()


def accumulating(record):
    net = network()
    optimizer = torch.optim.Adam(net.parameters())
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 0.999**step)
    for batch in range(10**9):
        loss_of(net).backward()
        if batch % 3 == 2:
            optimizer.step()
            record(net, optimizer, scheduler)
            scheduler.step()
            optimizer.zero_grad()


def gan(record):
    generator, critic = network(), network()
    for_critic, for_generator = torch.optim.Adam(critic.parameters()), torch.optim.Adam(generator.parameters())
    while True:
        for_critic.zero_grad()
        critic(generator(torch.randn(16, 8)).detach()).mean().backward()
        for_critic.step()
        record()
        for_generator.zero_grad()
        critic(generator(torch.randn(16, 8))).square().mean().backward()
        for_generator.step()
        record(generator, critic, for_generator, for_critic)


def closure(record):
    net = network()
    optimizer = torch.optim.LBFGS(net.parameters(), lr=0.01, max_iter=3, history_size=3)

    def evaluate():
        optimizer.zero_grad()
        loss = loss_of(net)
        loss.backward()
        return loss

    while True:
        optimizer.step(evaluate)
        record(net, optimizer)


class Trainer:
    def __init__(self):
        self.data = torch.zeros(2_000_000)
        self.net = network(2000)
        self.optimizer = torch.optim.AdamW(self.net.parameters())

    def fit(self, record):
        while True:
            self.optimizer.zero_grad()
            loss_of(self.net).backward()
            self.optimizer.step()
            record(self.net, self.optimizer)


STYLES = {
    "accumulating": (accumulating, ["net", "optimizer", "scheduler"]),
    "gan": (gan, ["generator", "critic", "for_generator", "for_critic"]),
    "closure": (closure, ["net", "optimizer"]),
    "method": (lambda record: Trainer().fit(record), ["self.net", "self.optimizer"]),
}


def main(style, steps):
    count = 0

    def record(*parts):
        nonlocal count
        count += 1
        print(digest(*parts) if parts else "half")
        if count == steps:
            sys.exit()

    torch.manual_seed(0)
    STYLES[style][0](record)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
