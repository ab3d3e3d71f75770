import gc
import json
import os
import signal
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import talweg
from support import ROOT, Speeds, in_process, python

SOLVERS = {"lbfgs", "newton", "mma", "sqp", "gauss_newton", "sr", "kfac"}


def adam_by_hand(x, gradients, lr):
    m = v = 0
    for t, g in enumerate(gradients, start=1):
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
        x = x - lr * (m / (1 - 0.9**t)) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
    return x


class OnlyDLPack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **keywords):
        return self.array.__dlpack__(**keywords)


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a,
        lambda a: a.T,
        lambda a: a[1:-1, 1:-1],
        lambda a: a[::-1, ::2],
        lambda a: a[2, 3, ...],
        lambda a: a[:0],
    ],
)
@pytest.mark.parametrize("wrap", [lambda a: a, OnlyDLPack])
def test_updates_any_view_in_place(view, wrap):
    rng = np.random.default_rng(0)
    whole = rng.normal(size=(5, 6))
    expected = whole.copy()
    gradients = rng.normal(size=(3, *view(whole).shape))
    view(expected)[...] = adam_by_hand(view(whole), gradients, 0.05)
    gradient = np.zeros(view(whole).shape)
    opt = talweg.Optimizer(method="adam", lr=0.05)
    opt.add("field", wrap(view(whole)), wrap(gradient))
    for gradient[...] in gradients:
        opt.step()
    np.testing.assert_allclose(whole, expected, rtol=1e-12)


@pytest.mark.parametrize(
    "array",
    [
        [1.0, 2.0],
        np.ones(2, ">f8"),
        np.ones(2, "f2"),
        np.ones(2, complex),
        np.ones(2, "i1,f8")["f1"],
    ],
)
def test_refuses_what_would_need_a_copy(array):
    with pytest.raises(TypeError, match='parameter "x".*in place'):
        talweg.Optimizer().add("x", array, np.ones(2))


def test_refuses_arrays_that_it_cannot_update():
    frozen = np.ones(2)
    frozen.flags.writeable = False
    for values, gradient in [
        (frozen, None),
        (np.ones(2, int), None),
        (np.ones(2), np.ones(2, "f4")),
    ]:
        with pytest.raises(talweg.InputError, match='"x"'):
            talweg.Optimizer().add("x", values, gradient)
    x = np.ones(2)
    opt = talweg.Optimizer(method="sgd", lr=1)
    opt.add("x", x, frozen)
    opt.step()
    assert not x.any()


def test_keeps_arrays_alive_and_lets_go_of_them():
    x, gradient = np.ones(3), np.ones(3)
    watch = weakref.ref(x)
    opt = talweg.Optimizer(method="newton")
    parameter = opt.add("x", x, gradient)
    opt.curvature_product(lambda _, cycle=(opt, parameter): None)
    del x, gradient, opt
    gc.collect()
    assert parameter.values.tolist() == [1, 1, 1] and watch() is not None
    del parameter
    gc.collect()
    assert watch() is None


def test_a_view_outlives_its_optimizer():
    problem = Speeds((300, 300))
    opt = talweg.Optimizer("method=newton")
    objective, gradient = problem(problem.start)
    opt.add("vp", problem.start, gradient)
    opt.step(objective)
    direction = opt.request_arrays["vp"][0]
    expected = direction.copy()
    del opt
    assert (direction == expected).all() and expected.any()


def test_options_as_python_has_them():
    opt = talweg.Optimizer(
        "method=adamw eps=1d-9",
        betas=(0.8, 0.9),
        amsgrad=np.True_,
        lr=np.float32(0.5),
        warmup_steps=10**6,
        log=Path("a b#.csv"),
        weight_decay=None,
    )
    names = ("beta1", "beta2", "amsgrad", "lr", "warmup_steps", "eps", "weight_decay")
    assert [opt.get(name) for name in names] == [0.8, 0.9, 1, 0.5, 1e6, 1e-9, 0.01]
    assert Path("a b#.csv").exists() and opt.resolved_options["method"] == "adamw"
    with pytest.raises(ValueError, match='did you mean "beta1"') as caught:
        talweg.Optimizer(betta1=0.9)
    assert caught.value.code == talweg.ErrorCode.invalid_option
    with pytest.raises(TypeError, match="lr"):
        opt.set("lr", {})
    with pytest.raises(TypeError, match="mpi4py"):
        talweg.Optimizer(comm=0)


@pytest.mark.parametrize("method", sorted(set(talweg.method_names()) - SOLVERS))
def test_every_method_descends_and_resumes(method):
    def start():
        x, gradient = np.linspace(1, 2, 12).reshape(3, 4), np.zeros((3, 4))
        opt = talweg.Optimizer(method=method, lr=0.01)
        opt.add("x", x, gradient)
        return opt, x, gradient

    def advance(opt, x, gradient):
        for _ in range(12):
            gradient[...] = x
            opt.step()
        return x

    first, second = start(), start()
    assert np.linalg.norm(advance(*first)) < np.linalg.norm(second[1])
    first[0].save(Path("state.h5"))
    second[0].load("state.h5")
    assert (advance(*first) == advance(*second)).all()


def test_a_function_gives_what_requests_do():
    problem = Speeds()
    x, gradient = problem.start.copy(), np.zeros((4, 5))
    opt = talweg.Optimizer(method="newton")
    opt.add("vp", x, gradient).bounds(1500, np.full((4, 5), 4500))

    def multiply(arrays):
        direction, product = arrays["vp"]
        product[...] = problem.product(x, direction)

    opt.curvature_product(multiply)
    objective, gradient[...] = problem(x)
    assert opt.taylor_test(lambda: problem(x)[0]).passed
    while (report := opt.step(objective)).running:
        objective, gradient[...] = problem(x)
    assert report.status == talweg.Status.converged and "Converged" in str(report)
    np.testing.assert_allclose(x, problem.truth, rtol=1e-8)
    assert (x == in_process(problem, "method=newton")[-1]).all()


def newton_with(function):
    opt = talweg.Optimizer(method="newton")
    opt.add("x", np.ones(2), np.ones(2))
    opt.curvature_product(function)
    return opt


@pytest.mark.parametrize("error", [ZeroDivisionError("mine"), KeyboardInterrupt(), SystemExit(5)])
def test_passes_a_functions_exception_through(error):
    def fail(*_):
        raise error

    opt = newton_with(fail)
    for call in (lambda: opt.step(1.0), lambda: opt.taylor_test(fail)):
        with pytest.raises(type(error)) as caught:
            call()
        assert caught.value is error and caught.traceback[-1].name == "fail"
    opt.curvature_product(None)
    assert opt.step(1.0).request == talweg.Request.product


def test_passes_ctrl_c_through():
    def wait(_):
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(5)

    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        newton_with(wait).step(1.0)
    signal.signal(signal.SIGINT, earlier)


def test_refuses_a_function_that_misuses_its_call():
    opt = newton_with(lambda _: opt.step(1.0))
    with pytest.raises(talweg.Error, match="cannot make this call"):
        opt.step(1.0)
    with pytest.raises(TypeError, match="not returned"):
        newton_with(lambda arrays: arrays["x"][0]).step(1.0)


def test_releases_the_gil_in_a_step():
    opt = talweg.Optimizer(method="shampoo", precondition_frequency=1)
    opt.add("w", np.ones((500, 500)), np.random.default_rng(0).normal(size=(500, 500)))
    go, seen = threading.Event(), []
    other = threading.Thread(target=lambda: seen.append(go.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)  # so that the other thread runs only if the step lets it
    other.start()
    go.set()
    opt.step()
    ran_meanwhile = list(seen)
    sys.setswitchinterval(interval)
    other.join()
    assert ran_meanwhile == [True]


def test_works_on_any_thread():
    def solve(_):
        return in_process(Speeds((200, 300)), "method=lbfgs", steps=5)[-1]

    with ThreadPoolExecutor(3) as pool:
        assert all((x == solve(0)).all() for x in list(pool.map(solve, range(3))))


def test_works_after_a_fork_and_exits_quietly():
    done = python("""
import multiprocessing, numpy as np, talweg
def solve(_):
    return talweg.minimize(lambda x: (x @ x, 2 * x), np.ones(100000), jac=True).success
solve(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(solve, range(2)))
opt = talweg.Optimizer()
parameter = opt.add("x", np.ones(3), np.ones(3))
opt.step()
kept = parameter.state
""")
    assert done.text == "[True, True]\n"


def test_kfac_trains_a_layer():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(200, 3)) * [1, 10, 100]
    truth = rng.normal(size=(2, 3))
    weight, gradient, cotangents = np.zeros((2, 3)), np.zeros((2, 3)), np.zeros((200, 2))
    opt = talweg.Optimizer(method="kfac", lr=0.1, momentum=0, damping=1e-6, norm_constraint=0)
    opt.add("w", weight, gradient)
    layer = opt.add_layer("dense", "w")
    for step in range(200):
        outputs = inputs @ weight.T
        gradient[...] = (outputs - inputs @ truth.T).T @ inputs / 200
        if opt.wants_statistics:
            talweg.fill_cotangents(cotangents, outputs, loss="normal", seed=(1, step))
            layer.record(inputs, cotangents)
        opt.step()
    np.testing.assert_allclose(weight, truth, atol=1e-6)


def test_sr_takes_the_step_of_its_formula():
    rng = np.random.default_rng(0)
    x, rows, energies = np.zeros(3), rng.normal(size=(20, 3)), rng.normal(size=20)
    opt = talweg.Optimizer(method="sr", lr=0.1, damping=0.01)
    opt.add("x", x).jacobian(rows)
    opt.residuals(energies)
    assert opt.step().variance == pytest.approx(energies.var())
    centred = rows - rows.mean(0)
    matrix = centred.T @ centred / 20 + 0.01 * np.eye(3)
    np.testing.assert_allclose(x, -0.1 * np.linalg.solve(matrix, centred.T @ energies / 10))


def test_checkpoints_keep_extras_and_pass_over_damage():
    def start():
        opt, cursor = talweg.Optimizer(), np.zeros(1, "int64")
        opt.add("x", np.ones(3), np.ones(3))
        opt.add_extra("cursor", cursor)
        return opt, cursor

    opt, cursor = start()
    with talweg.Checkpoints("run", every=2, signals="usr1") as checkpoints:
        assert not checkpoints.resume(opt)
        for cursor[0] in range(10, 15):
            opt.step()
            assert checkpoints.update(opt).saved == (opt.step_count % 2 == 0)
        os.kill(os.getpid(), signal.SIGUSR1)
        assert checkpoints.update(opt).stop == talweg.StopReason.signal
    with pytest.raises(talweg.Error, match="closed"):
        checkpoints.save(opt)
    Path("run/step_5.h5").write_text("damaged")
    opt, cursor = start()
    resumed = talweg.Checkpoints("run").resume(opt)
    assert list(resumed.passed_over) == ["run/step_5.h5"] and cursor[0] == 13
    stored = talweg.read_checkpoint(resumed.path)["parameters"]["x"]["arrays"]
    assert (stored["exp_avg"] == opt.parameter("x").state["exp_avg"]).all()


def test_layouts_on_three_ranks_give_one_ranks_result():
    source = """
import json, numpy as np, talweg
from mpi4py import MPI
comm = MPI.COMM_WORLD
rows = np.array_split(np.arange(7), comm.size)[comm.rank]
ids = np.arange(7)[comm.rank :: comm.size]
shapes = {"box": (len(rows), 4), "ids": len(ids), "all": 2, "one": 3}
parts = {"box": talweg.Box((7, 4), (rows[0], 0)), "ids": talweg.Indexed(ids)}
opt = talweg.Optimizer(method="lamb", lr=0.1, comm=comm)
for name, shape in shapes.items():
    x = np.zeros(shape)
    talweg.fill_random(x, distribution="normal", seed0=1, part=parts.get(name))
    opt.add(name, x, 2 * x, talweg.OwnedBy(0) if name == "one" else parts.get(name))
report = opt.step(comm.rank + 1.0)
if comm.rank == 0:
    print(json.dumps(report.objective))
info = MPI.Info.Create()
info["cb_nodes"] = "1"
opt.io_hints(info)
opt.save(f"{comm.size}.h5")
assert opt.last_save.writers == comm.size

def fail_on_one(_):
    if comm.rank == comm.size - 1:
        raise LookupError("mine")
opt = talweg.Optimizer(method="newton", comm=comm)
opt.add("x", np.ones(2), np.ones(2))
opt.curvature_product(fail_on_one)
try:
    opt.step(1.0)
    raise SystemExit("the step has not failed")
except LookupError:
    assert comm.rank == comm.size - 1
except talweg.Error as error:
    assert "rank 2" in str(error) and "mine" in str(error)
"""
    assert [json.loads(python(source, ranks=ranks).stdout) for ranks in (1, 3)] == [1, 2]
    one, three = (talweg.read_checkpoint(f"{n}.h5")["parameters"] for n in (1, 3))
    for name, record in one.items():
        np.testing.assert_allclose(three[name]["arrays"]["values"], record["arrays"]["values"])


def test_help_has_every_option():
    for table in talweg._core.option_tables():
        for option in table.options if table.is_method else ():
            assert f"{option.name}={option.default}:" in talweg.Optimizer.__doc__
    assert "precondition_frequency" in talweg.describe_options("soap")
    assert talweg.__version__ in (ROOT / "pyproject.toml").read_text()


def test_the_stub_is_current():
    python("""
import pathlib, re, talweg
from nanobind.stubgen import StubGen
for documented in (talweg.Optimizer, talweg.Checkpoints):
    documented.__doc__ = documented.__doc__.partition(talweg._options.HEADING)[0]
generator = StubGen(talweg._core)
generator.put(talweg._core)
text = re.sub(r"([*]keywords|[*]args)[)]", r"\\1: object)", generator.get())
pathlib.Path("made.pyi").write_text(text.replace("os.PathLike", "os.PathLike[str]"))
""")
    stub = ROOT / "python/talweg/_core.pyi"
    if os.environ.get("TALWEG_WRITE_DOCS"):
        stub.write_text(Path("made.pyi").read_text())
    assert stub.read_text() == Path("made.pyi").read_text(), "run with TALWEG_WRITE_DOCS=1"
