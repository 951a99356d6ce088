import pickle

import numpy as np
import pytest
import torch
from planted import planted
from torch import nn

import workbench as wb

LENGTH = 37
SPECS = {
    "both strands": ("peaks", {"reverse_complement": True}),
    "no pooling": ("assay", {}),
    "even widths and strides": (
        "one of three",
        {"conv_filters": [6, 5], "conv_filter_sizes": [8, 2], "conv_filter_strides": [2, 1], "pool_width": [3, 50]},
    ),
    "mean pooling": ("assay", {"pool_op": "mean", "hidden_units": [9, 5], "target_type": "positive"}),
    "no dense layer": ("peaks", {"conv_filters": 4, "hidden_units": []}),
}
LINEAR = (nn.Conv1d, nn.Linear, nn.AvgPool1d, nn.ConstantPad1d, nn.Flatten)
NOT_LINEAR = (nn.ReLU, nn.Sigmoid)  # tangermeme and Captum have a rule for each


@pytest.fixture(scope="module", params=SPECS)
def model(request):
    kind, settings = SPECS[request.param]
    return wb.train(planted(kind, 300, LENGTH), wb.SequenceCNN(epochs=2, seed=0, **settings), threads=1).result()


def one_hot(texts):
    """As tangermeme encodes: bytes, with zeros for N."""
    return torch.tensor([[[letter == base for letter in text] for base in "ACGT"] for text in texts], dtype=torch.int8)


def examples(model):
    return one_hot(model.data.table()["sequence"][:8]).float()


def test_the_network_predicts_as_the_model_does(model):
    texts = [*model.data.table()["sequence"], "ACGTN" * 7 + "NN"]
    state = torch.get_rng_state()
    network = model.network()
    assert torch.equal(torch.get_rng_state(), state) and not network.training
    for module in (network, pickle.loads(pickle.dumps(network)).train()):
        np.testing.assert_allclose(module(one_hot(texts)).detach(), model.predict(texts), atol=1e-4)
    with pytest.raises(wb.InputError, match=r"\(n, 4, 37\), and got \(8, 37, 4\)"):
        network(examples(model).transpose(1, 2))


def test_changing_the_network_leaves_the_model_as_it_was(model):
    before = model.network()(examples(model))
    for parameter in model.network().parameters():
        parameter.data.zero_()
    assert torch.equal(model.network()(examples(model)), before)


def test_deeplift_can_account_for_the_whole_change_from_a_reference(model):
    """Each step that is not linear must be a known module that is called once. Give each its secant as a gradient."""
    network, calls = model.network().double(), []

    def with_secant(module, inputs, output):
        calls.append(module)
        (x,) = inputs
        slope = (torch.sub(*output.chunk(2)) / torch.sub(*x.chunk(2))).nan_to_num(0, 0, 0).detach()
        return output.detach() + torch.cat([slope, slope]) * (x - x.detach())

    for module in network.modules():
        if not list(module.children()) and type(module) not in LINEAR:
            assert type(module) in NOT_LINEAR and not getattr(module, "inplace", False)
            module.register_forward_hook(with_secant)
    x = examples(model).double().requires_grad_()
    change = torch.sub(*(predicted := network(x))[:, -1].chunk(2))
    (multipliers,) = torch.autograd.grad(predicted[:4, -1].sum(), x)
    assert len(calls) == len(set(calls)) and change.abs().max() > 1e-4
    torch.testing.assert_close((multipliers[:4] * torch.sub(*x.chunk(2))).sum(dim=(1, 2)), change)


@pytest.mark.slow
def test_tangermeme_takes_it_and_its_attributions_converge(model):
    pytest.importorskip("tangermeme")
    from tangermeme.deep_lift_shap import deep_lift_shap
    from tangermeme.predict import predict
    from tangermeme.saturation_mutagenesis import saturation_mutagenesis

    network, texts = model.network(), model.data.table()["sequence"][:8]
    x = one_hot(texts)
    np.testing.assert_allclose(predict(network, x, device="cpu"), model.predict(texts), atol=1e-4)
    # It warns of any that miss by more than the threshold, and warnings are errors.
    assert deep_lift_shap(network, x, device="cpu", random_state=0, warning_threshold=1e-4).abs().max() > 0
    before, after = saturation_mutagenesis(network, x[:1], device="cpu", raw_outputs=True)
    ours = model.mutagenesis(texts.iloc[0], "y")[list("ACGT")]
    np.testing.assert_allclose((after - before)[0, :, :, -1].T, ours, atol=1e-4)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Setting forward, backward hooks")
def test_captum_takes_it_and_its_attributions_converge(model):
    deep_lift = pytest.importorskip("captum.attr").DeepLift(model.network())
    x, references = examples(model).chunk(2)
    _, misses = deep_lift.attribute(x.requires_grad_(), references, target=0, return_convergence_delta=True)
    assert misses.abs().max() < 1e-4
