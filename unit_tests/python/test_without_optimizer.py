"""The gathers and the functional form."""

import pickle

import numpy as np
import pytest

import talweg
from support import python


def fresh(x, **options):
    return talweg.State({name: np.zeros_like(x) for name in talweg.state_names(**options)})


@pytest.mark.parametrize("method", ["adamw", "nadam", "adadelta", "lion", "lamb"])
def test_updates_equal_the_optimizers_also_after_pickling(method):
    random = np.random.default_rng(1)
    start = random.normal(size=(3, 5))
    owned, alone, listed, gradient = start.copy(), start.copy(), start.copy(), 0 * start
    options = {"method": method, "lr": 0.01}
    opt = talweg.Optimizer(**options)
    opt.add("x", owned, gradient)
    state, states, idle = fresh(start, **options), [fresh(start, **options) for _ in "ab"], +start
    for _ in range(4):
        gradient[:] = random.normal(size=start.shape)
        opt.step()
        talweg.update(alone, gradient, state, **options)
        talweg.update([listed, idle], [gradient, None], states, **options)
        state = pickle.loads(pickle.dumps(state))
    assert (owned == alone).all() and (owned == listed).all() and (owned != start).all()
    assert (idle == start).all() and [s.step for s in (state, *states)] == [4, 4, 0]


def test_a_refused_update_changes_nothing():
    x = np.ones(2)
    state = fresh(x, method="adam")
    with pytest.raises(talweg.InputError, match="exp_avg"):
        talweg.update(x, x.copy(), talweg.State({}), method="adam")
    with pytest.raises(TypeError, match="in place"):
        talweg.update([1.0, 1.0], x, state, method="adam")
    with pytest.raises(talweg.InputError):
        talweg.update([x], [x.copy(), x.copy()], [state], method="adam")
    assert (x == 1).all() and state.step == 0


@pytest.mark.parametrize("ranks", [1, 3])
def test_gathers(ranks):
    source = """
import numpy as np, talweg
from mpi4py import MPI
comm = MPI.COMM_WORLD
rank, size = comm.rank, comm.size
gatherer = talweg.Gatherer(comm)
joined = gatherer.concatenate([rank] * (rank + 1))
assert joined.tolist() == [r for r in range(size) for _ in range(r + 1)] and joined.dtype == "i8"
named = gatherer.concatenate({"a": np.ones((1, rank + 1), "f4")}, pad=-1)
assert (named["a"] == 2 * np.tri(size) - 1).all() and named["a"].dtype == "f4"
assert gatherer.concatenate([rank, 9], total=1).tolist() == [0]
expected = np.average(range(size), weights=range(1, size + 1))
mean = gatherer.mean(rank, weight=rank + 1)
assert isinstance(mean, float) and np.isclose(mean, expected)
assert np.allclose(gatherer.mean([rank, 2], rank + 1), [expected, 2])
assert gatherer.mean({"loss": rank}) == {"loss": (size - 1) / 2}

samples = np.arange(10)
for order in (talweg.SampleOrder.round_robin, talweg.SampleOrder.indexed):
    accumulator = talweg.Accumulator(order, comm, total=10)
    for sample in samples[rank::size]:
        indices = [sample] if order is talweg.SampleOrder.indexed else None
        accumulator.add({"score": [sample / 2]}, indices)
    assert (accumulator.finish()["score"] == samples / 2).all()
try:
    gatherer.concatenate(np.ones((1, rank + 1)), total=size + 1)
except talweg.Error:
    print("refused")
"""
    assert python(source, ranks=ranks).stdout.count("refused") == ranks
