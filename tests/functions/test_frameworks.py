"""Lightning and Hugging Face's Trainer, which `make verify` installs."""

import sys
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest

import workbench as wb

pytestmark = pytest.mark.slow


def needs(package):
    if not find_spec(package):
        pytest.skip(f"needs {package}: pip install '.[frameworks]'")


@pytest.mark.parametrize("with_tensorboard", [False, True])
@pytest.mark.parametrize("package", ["lightning", "pytorch_lightning"])
def test_lightning(package, with_tensorboard, tmp_path):
    needs(package)
    if with_tensorboard:
        needs("tensorboard")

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
        options = {"logger": with_tensorboard, "log_every_n_steps": 1, "default_root_dir": tmp_path}
        pl.Trainer(max_epochs=3, **options, enable_checkpointing=False).fit(Net(), *loaders)
        return seen

    run = wb.submit(fit)
    seen, history = run.result(), run.history
    assert set(history) == {"epoch", "step", "seconds", *seen}
    for name, values in seen.items():
        np.testing.assert_allclose(history[name].dropna(), values, rtol=1e-5)
    assert history.dropna(subset=["val_loss", "late"])["epoch"].tolist() == [0, 1, 2]
    assert (run.progress.work["done"], run.progress.work["total"]) == (3, 3)


@pytest.mark.parametrize("loggers", [[], ["tensorboard"]])
def test_the_trainer(tmp_path, loggers):
    for package in ("transformers", *loggers):
        needs(package)

    def fit():
        import torch
        import transformers as hf

        sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
        net = hf.BertForSequenceClassification(hf.BertConfig(vocab_size=10, **sizes))
        rows = [{"input_ids": torch.full((4,), n % 10), "labels": n % 2} for n in range(32)]
        options = {"num_train_epochs": 2, "logging_steps": 2, "eval_strategy": "epoch", "report_to": loggers}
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


ON_TWO_DEVICES = """
import lightning, torch
class Net(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
    def training_step(self, batch, _):
        return -self.weight * self.trainer.world_size
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=1)
def fit(strategy="auto"):
    net, quiet = Net(), {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = lightning.Trainer(accelerator="cpu", devices=2, strategy=strategy, max_epochs=2, **quiet)
    trainer.fit(net, torch.utils.data.DataLoader(torch.zeros(4)))
    return net.weight.item()
"""


@pytest.fixture
def on_loopback(monkeypatch):
    monkeypatch.setenv("MASTER_ADDR", "127.0.0.1")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")


def test_lightning_on_two_devices(on_loopback, kernel, tmp_path):
    needs("lightning")
    kernel.run(ON_TWO_DEVICES)
    kernel.run("forked, spawned = wb.submit(fit).result(), wb.submit(fit, 'ddp_spawn').result()")
    kernel.run("%%worker\nin_cell = fit()")
    assert kernel.run("print(forked, spawned, in_cell)") == "8.0 8.0 8.0"

    script = tmp_path / "train.py"
    script.write_text(f"{ON_TWO_DEVICES}print(f'weight is {{fit()}}')")
    run = wb.submit(script)
    script.write_text("raise SystemExit('edited')")
    assert run.wait().status == "finished" and "weight is 8.0" in run.log()


def test_a_skorch_network_of_a_notebooks_class_comes_back(kernel):
    needs("skorch")
    kernel.run("import skorch, torch\nclass Line(torch.nn.Linear): pass\nx = torch.rand(20, 1)")
    kernel.run("fit = lambda: skorch.NeuralNetRegressor(Line(1, 1), max_epochs=2).fit(x, x)")
    assert kernel.run("print(type(wb.submit(fit).result().module_) is Line)").endswith("True")
