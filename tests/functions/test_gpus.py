"""What a GPU changes for users' code, and for a host that has none."""

import os
import subprocess
import sys

import pytest

import workbench as wb
from workbench.jobs.diagnosis import Circumstances, Evidence, changes_for, explain, judge
from workbench.jobs.worker.errors import describe

FETCH = """
import sys, torch, workbench as wb
assert not torch.cuda.is_available()
result, variables = wb.attach(sys.argv[1]).result(), wb.attach(sys.argv[2]).variables()
for found in (result, variables):
    assert found["optimizer"].param_groups[0]["params"][0] is found["net"].weight
    print(found["x"].device, found["x"].sum().item(), found["net"](found["x"]).device)
"""


@pytest.mark.process
def test_a_result_that_was_saved_on_a_gpu_comes_to_the_cpu_of_a_host_without_it():
    def fit():
        import torch

        torch.serialization.register_package(0, lambda storage: "cuda:99", lambda storage, location: None)
        return {"x": torch.arange(3.0), "net": torch.nn.Linear(3, 1)}

    run = wb.submit(fit)
    result = run.result()
    assert b"cuda:99" in (run.path / "result" / "content.pickle").read_bytes()
    assert result["x"].tolist() == [0, 1, 2] and result["net"](result["x"]).is_cpu


@pytest.mark.process
def test_cuda_results_and_variables_are_fetched_with_and_without_the_gpu():
    import torch

    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")

    def fit(fails):
        import torch

        net, x = torch.nn.Linear(3, 1).cuda(), torch.arange(3.0, device="cuda")
        optimizer = torch.optim.Adam(net.parameters())
        net(x).sum().backward()
        optimizer.step()
        assert not fails
        return {"net": net, "x": x, "optimizer": optimizer}

    finished, failed = wb.submit(fit, False).wait(), wb.submit(fit, True).wait()
    assert finished.result()["x"].is_cuda and finished.result()["net"].weight.is_cuda
    variables = failed.variables()
    variables["net"](variables["x"]).sum().backward()
    variables["optimizer"].step()  # all of it is on the CPU
    command, hidden = [sys.executable, "-c", FETCH, finished.id, failed.id], {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(command, env=os.environ | hidden, capture_output=True, text=True)
    assert done.stdout.split() == ["cpu", "3.0", "cpu"] * 2, done.stderr


def test_a_gpu_without_kernels_is_diagnosed_and_the_remedy_is_the_cpu():
    error = RuntimeError("CUDA error: no kernel image is available for execution on the device\nCUDA kernel errors")
    verdict = judge(Evidence(1, describe(error)))
    training = Circumstances("Training", "No epoch was saved yet.", resumable=True, takes_device=True)
    message = explain(verdict, training).message
    assert "has no kernels for it" in message and 'call run.resume(device="cpu")' in message
    assert changes_for(verdict, training) == {"device": "cpu"}
    function = Circumstances("The function", "Its reports are kept.", resumable=True)
    assert 'Start again with device="cpu"' in explain(verdict, function).message
    assert changes_for(verdict, function) == {}


@pytest.mark.process
def test_threads_bind_apples_accelerate_too():
    assert wb.submit(os.getenv, "VECLIB_MAXIMUM_THREADS", threads=3).result() == "3"
