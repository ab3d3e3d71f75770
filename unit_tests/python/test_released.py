"""What release 0.2 has stored opens, and its run carries on."""

import pickle
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import talweg
from released import (
    COUPLED,
    SOLVED,
    TRAINED,
    answer,
    fit,
    network,
    solve,
    solve_by_differences,
    train,
)
from support import ROOT, Speeds, command, status


@pytest.fixture(autouse=True)
def among_the_files(in_a_new_folder):
    shutil.copytree(ROOT / "unit_tests/reference/released_python", ".", dirs_exist_ok=True)


@pytest.mark.parametrize("name", COUPLED)
def test_a_coupled_run(name):
    np.save("start.npy", Speeds().start)
    words = ["--options", COUPLED[name], "--parameter=vp=start.npy", "--bounds=1500:4500"]
    assert "made already" in command("init", name, *words).stdout
    assert status(name)["evaluation"] == 4
    rows = Path(name, "log.csv").read_text()
    codes = [answer(name) for _ in range(2)]
    while name != "adam" and codes[-1] == 0 and len(codes) < 300:
        codes.append(answer(name))
    assert Path(name, "log.csv").read_text().startswith(rows)
    if name == "adam":
        np.testing.assert_allclose(abs(np.load("adam/vp.npy") - 3400), 5, rtol=0.2)
    else:
        assert codes[-1] == 3
        np.testing.assert_allclose(np.load(f"{name}/vp.npy"), Speeds().truth, rtol=1e-3)


def test_a_run_from_a_linked_start_leaves_the_original_alone():
    original = Path("original.h5").read_bytes()
    np.save("g.npy", Speeds()(Speeds().start)[1])
    command("step", "linked", "--evaluation", 1, "--objective", 1, "--gradient", "g.npy")
    assert Path("original.h5").read_bytes() == original
    with h5py.File("linked/start.h5") as file:
        assert (file["vp"][...] != 3400).all()


@pytest.mark.parametrize("method", SOLVED)
def test_a_folder_of_minimize(method):
    result = solve(method, checkpoint=f"minimize_{method}")
    assert result.success and result.nit > 2
    np.testing.assert_allclose(result.x, [1, 2, 2 if "constr" in result else 3], rtol=1e-4)


def test_a_folder_of_minimize_by_differences():
    result = solve_by_differences(checkpoint="minimize_by_differences")
    assert result.success and result.nit > 2
    np.testing.assert_allclose(result.x, [1, 2, 2], rtol=1e-6)


def test_a_folder_of_least_squares():
    result = fit(checkpoint="least_squares", max_nfev=1000)
    assert result.success and result.x == pytest.approx([3, 1])


@pytest.mark.parametrize("method", TRAINED)
def test_a_state_dict(method):
    torch = pytest.importorskip("torch")
    models = [network(), network()]
    straight, resumed = (talweg.torch.Optimizer(m, method, **TRAINED[method]) for m in models)
    weights, state = torch.load(f"{method}.pt")
    models[1].load_state_dict(weights)
    resumed.load_state_dict(state)
    first = train(models[0], straight)
    expected = train(models[0], straight)
    loss = train(models[1], resumed)
    assert loss < first
    if method == "adam":  # the others magnify what another machine rounds differently
        assert loss == pytest.approx(expected, rel=1e-9)
        assert train(*pickle.loads(Path("adam.pickle").read_bytes())) == loss


@pytest.mark.parametrize(
    ("method", "stored"), [("muon", {"ns_steps": 5}), ("soap", {"precondition_frequency": 2})]
)
def test_torch_loads_a_checkpoint_that_lacks_newer_options(method, stored):
    torch = pytest.importorskip("torch")
    import talweg.torch

    tensors = [torch.zeros(shape, dtype=torch.float64, requires_grad=True) for shape in [(4, 4), 2]]
    optimizer = talweg.torch.Optimizer([{"params": [tensor]} for tensor in tensors], method)
    optimizer.load(Path(__file__).parents[1] / "reference" / "checkpoints" / f"v1_{method}.h5")
    assert stored.items() <= optimizer.param_groups[0].items()
    before = tensors[0].detach().clone()
    for tensor in tensors:
        tensor.grad = torch.ones_like(tensor)
    optimizer.step()
    assert optimizer.native.step_count == 4 and before.any() and (tensors[0] != before).all()
