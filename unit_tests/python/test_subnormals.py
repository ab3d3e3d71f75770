"""Averages of gradients that stay 0."""

import numpy as np
import pytest

import talweg


def run(options, size=1.0, zero_steps=1100):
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
    ],
)
def test_end_as_zeros(method):
    arrays = run(f"method={method}")
    moments = [a for a in arrays.values() if a.shape == (8, 8)]
    assert not any(((a != 0) & (np.abs(a) < np.finfo("f4").tiny)).any() for a in moments)
    assert any(not a[:4].any() and a[4:].all() for a in moments)


def test_stay_where_they_count():
    arrays = run("method=adam eps=1e-30", 1e-19, 70)
    assert 0 < arrays["exp_avg_sq"][0, 0] < np.finfo("f4").tiny
    np.testing.assert_allclose(arrays["values"], run("method=adam", 1.0, 70)["values"], rtol=1e-4)
