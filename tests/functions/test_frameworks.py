"""Lightning and Hugging Face's Trainer, which `make verify` installs."""

from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest

import workbench as wb

pytestmark = pytest.mark.slow


def needs(package):
    if not find_spec(package):
        pytest.skip(f"needs {package}: pip install '.[frameworks]'")


@pytest.mark.parametrize("package", ["lightning", "pytorch_lightning"])
def test_lightning(package):
    needs(package)

    def fit():
        import torch

        pl, seen = import_module(package), {"train_loss": [], "val_loss": [], "late": []}

        class Net(pl.LightningModule):
            def __init__(self):
                super().__init__()
                self.layer = torch.nn.Linear(3, 1)

            def training_step(self, batch, _):
                self.log("train_loss", loss := self.layer(batch).square().mean(), prog_bar=True)
                seen["train_loss"].append(loss.item())
                return loss

            def validation_step(self, batch, _):
                self.log("val_loss", loss := self.layer(batch).square().mean(), prog_bar=True)
                seen["val_loss"] += [] if self.trainer.sanity_checking else [loss.item()]

            def on_train_epoch_end(self):
                self.log("late", self.current_epoch + 0.5)
                seen["late"].append(self.current_epoch + 0.5)

            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), lr=0.1)

        loaders = (torch.utils.data.DataLoader(torch.randn(size, 3), batch_size=8) for size in (32, 8))
        pl.Trainer(max_epochs=3, logger=False, enable_checkpointing=False).fit(Net(), *loaders)
        return seen

    run = wb.submit(fit)
    seen, history = run.result(), run.history
    assert set(history) == {"epoch", "step", "seconds", *seen}
    for name, values in seen.items():
        np.testing.assert_allclose(history[name].dropna(), values, rtol=1e-5)
    assert history.dropna(subset=["val_loss", "late"])["epoch"].tolist() == [0, 1, 2]
    assert (run.progress.work["done"], run.progress.work["total"]) == (3, 3)


def test_the_trainer(tmp_path):
    needs("transformers")

    def fit():
        import torch
        import transformers as hf

        sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
        net = hf.BertForSequenceClassification(hf.BertConfig(vocab_size=10, **sizes))
        rows = [{"input_ids": torch.full((4,), n % 10), "labels": n % 2} for n in range(32)]
        options = {"num_train_epochs": 2, "logging_steps": 2, "eval_strategy": "epoch", "report_to": []}
        trainer = hf.Trainer(net, hf.TrainingArguments(str(tmp_path), **options), train_dataset=rows, eval_dataset=rows)
        trainer.train()
        return [{name: float(value) for name, value in row.items()} for row in trainer.state.log_history]

    run = wb.submit(fit)
    logged, history = run.result(), run.history
    assert set(history) == {"epoch", "step", "seconds", "loss", "grad_norm", "learning_rate", "eval_loss"}
    for name in ("loss", "eval_loss"):
        expected = [[row["step"], row["epoch"], row[name]] for row in logged if name in row]
        assert history[["step", "epoch", name]].dropna().to_numpy().tolist() == expected
    assert (run.progress.work["done"], run.progress.work["total"]) == (8, 8)
