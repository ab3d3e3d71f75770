"""Averages of gradients that stay 0."""

import numpy as np
import pytest

import talweg


def run(options, size=1.0, zero_steps=2200):
    x, gradient = np.ones((8, 8), "f4"), np.full((8, 8), size, "f4")
    opt = talweg.Optimizer(options)
    opt.add("x", x, gradient)
    opt.step()
    gradient[:4] = 0
    for _ in range(zero_steps):
        opt.step()
    opt.save("state.h5")
    return talweg.read_checkpoint("state.h5")["parameters"]["x"]["arrays"]


@pytest.mark.parametrize(
    "method",
    [
        "adam beta2=0.9",
        "lamb",
        "sgd momentum=0.9",
        "lars",
        "adadelta",
        "lion beta2=0.9",
        "shampoo beta2=0.9 graft_beta2=0.9",
        "shampoo momentum=0.9 block_size=4",
        "soap beta2=0.9 block_size=4",
        "muon momentum=0.9",
        "lingvo_shampoo momentum=0.9",
    ],
)
def test_end_as_zeros(method):
    arrays = run(f"method={method}")
    moments = [a for a in arrays.values() if a.shape == (8, 8)]
    assert not any(((a != 0) & (np.abs(a) < np.finfo("f4").tiny)).any() for a in arrays.values())
    assert any(not a[:4].any() and a[4:].all() for a in moments)


def test_stay_where_they_count():
    arrays = run("method=adam eps=1e-30", 1e-19, 70)
    assert 0 < arrays["exp_avg_sq"][0, 0] < np.finfo("f4").tiny
    np.testing.assert_allclose(arrays["values"], run("method=adam", 1.0, 70)["values"], rtol=1e-4)


def test_stay_in_a_block_whose_gradient_is_as_small():
    tiny, plain = (run("method=muon", size, 70)["values"] for size in (1e-39, 1.0))
    np.testing.assert_allclose(tiny, plain, rtol=1e-4)
