"""The half that runs in a worker, where torch may be loaded."""

from typing import Any

import torch
from torch import nn


def train(training: Any) -> None:
    settings = training.settings
    rows = torch.as_tensor(training.data.array("values"), device=training.device)
    rows = (rows - rows.mean(dim=0)) / rows.std(dim=0).clamp(min=1e-6)
    order = torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))
    valid, fitted = rows[order[: len(rows) // 10]], rows[order[len(rows) // 10 :]]

    torch.manual_seed(settings["seed"])
    width, hidden, dim = rows.shape[1], settings["hidden"], settings["dim"]
    encoder = nn.Sequential(nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, dim))
    network = nn.Sequential(encoder, nn.Linear(dim, hidden), nn.GELU(), nn.Linear(hidden, width)).to(training.device)
    optimizer = torch.optim.Adam(network.parameters())
    if training.last_checkpoint:
        saved = torch.load(training.last_checkpoint / "state.pt", map_location="cpu")
        network.load_state_dict(saved["network"])
        optimizer.load_state_dict(saved["optimizer"])
    optimizer.param_groups[0]["lr"] = settings["lr"]  # a resume may have changed it

    for epoch in training.epochs("valid_r2"):
        torch.manual_seed(settings["seed"] + epoch)  # so that a resumed run draws what an undisturbed one would
        total = 0.0
        for batch in fitted[torch.randperm(len(fitted))].split(64):
            loss = nn.functional.mse_loss(network(batch), batch)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item() * len(batch)
        with torch.no_grad():
            explained = 1 - (network(valid) - valid).square().sum() / valid.square().sum()
            with training.checkpoint(encoder(rows), loss=total / len(fitted), valid_r2=explained) as folder:
                torch.save({"network": network.state_dict(), "optimizer": optimizer.state_dict()}, folder / "state.pt")
