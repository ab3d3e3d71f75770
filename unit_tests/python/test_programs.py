"""Talweg amid what Python programs do: used folders, pools, copies, threads and exits."""

import copy
import os
import pickle
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

import talweg
from support import ROOT, python

TIMES = np.linspace(0, 2, 15)


def fit(height=3.0, start=(2.0, 2.0), rows=15, **options):
    def residuals(x):
        return (x[0] * np.exp(-x[1] * TIMES) - height * np.exp(-TIMES) + TIMES % 0.1)[:rows]

    return talweg.least_squares(residuals, start, checkpoint="used", **options)


def solve(centre=1.0, start=(0.0, 0.0), limit=9.0, **options):
    constraint = {"type": "ineq", "fun": lambda x: limit - x @ x}
    return talweg.minimize(
        lambda x: np.sum(np.cosh(x - centre)),
        start,
        constraints=constraint,
        checkpoint="used",
        **options,
    )


@pytest.mark.parametrize(
    ("call", "budget", "changes"),
    [
        (fit, "max_nfev", [{"height": 3.0001}, {"start": (2.0, 1.0)}, {"rows": 14}]),
        (solve, "maxiter", [{"centre": -1}, {"start": (0.5, 0.0)}, {"limit": 1}]),
    ],
)
def test_a_used_folder_gives_no_old_result_for_a_new_problem(call, budget, changes):
    for options in ({budget: 2}, {budget: 1000}):
        result = call(**options)
        files = {path: path.read_bytes() for path in Path("used").iterdir()}
        for change in changes:
            with pytest.raises(talweg.Error, match="used holds a run with"):
                call(**change, **options)
        assert {path: path.read_bytes() for path in Path("used").iterdir()} == files
    assert result.success and (call(start=result.x, **options).x == result.x).all()


@pytest.mark.parametrize("method", ["lbfgs", "newton", "sqp", "mma"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_gradient_tells_what_the_objective_cannot(method, dtype):
    def run(centre, **options):
        return talweg.minimize(
            lambda x: (1e9 + np.cosh(x - centre).sum(), np.sinh(x - centre)),
            np.array([0, 0, 1], dtype),
            method=method,
            jac=True,
            hessp=lambda x, v: np.cosh(x - centre) * v,
            bounds=[(-5, 5), (-5, 0.5), (1, 1)],
            checkpoint="used",
            **options,
        )

    for most in (*range(1, 8), 100):
        run(2, maxfun=most)
        with pytest.raises(talweg.Error, match="another derivative"):
            run(2.1, maxfun=most)


def test_a_mended_jacobian_gives_no_old_fit():
    def run(mistake):
        def jacobian(x):
            decay = np.exp(-1e-9 * x[1] * TIMES)
            return np.stack([decay, -1e-9 * mistake * x[0] * TIMES * decay], 1)

        def residuals(x):
            return x[0] * np.exp(-1e-9 * x[1] * TIMES) - 3 * np.exp(-TIMES)

        return talweg.least_squares(residuals, [2, 2e9], jacobian, checkpoint="used")

    assert (run(-1).x == run(-1).x).all()
    with pytest.raises(talweg.Error, match="another derivative"):
        run(1)


def test_a_failed_start_is_tried_again():
    assert not solve(centre=np.nan).success
    np.testing.assert_allclose(solve().x, 1, rtol=1e-6)
    failed = talweg.least_squares(lambda x: np.where(x == 0, 1, np.nan), [0], checkpoint="fit")
    assert failed.report.ending == talweg.Ending.failed_start
    assert talweg.least_squares(lambda x: x - 3, [0], checkpoint="fit").x == pytest.approx(3)


def test_an_option_that_is_left_out_has_its_default_again():
    def run(**options):
        return talweg.minimize(rosen, [-1, 1], jac=rosen_der, checkpoint="run", **options)

    assert not run(maxfun=5).success and run(gtol=1).fun > 1e-3
    np.testing.assert_allclose(run().x, 1, rtol=1e-6)
    robust, plain = fit(loss="huber", f_scale=1e-3), fit(loss="huber")
    shutil.rmtree("used")
    assert plain.x == pytest.approx(fit().x) != robust.x


def test_a_noisy_function_still_resumes():
    rng = np.random.default_rng(0)
    for most in (2, 4, 6):
        result = talweg.minimize(
            lambda x: rosen(x) + 1e-5 * rng.normal(),
            [0, 0],
            jac=rosen_der,
            checkpoint="run",
            maxiter=most,
        )
        assert result.nit == most


def test_an_objective_may_change_the_directory():
    def wandering(x):
        os.mkdir("deeper")
        os.chdir("deeper")
        return rosen(x)

    here = Path.cwd()
    talweg.minimize(wandering, [0, 0], jac=rosen_der, checkpoint="run", maxiter=3)
    assert {path.parent for path in here.rglob("*.h5")} == {here / "run"}


def test_the_workers_of_a_pool_do_not_keep_the_lock():
    done = python("""
import concurrent.futures, multiprocessing, subprocess, sys, talweg
from scipy.optimize import rosen, rosen_der
pool = concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("fork"))
def objective(x):
    if not codes:
        second = "import talweg; talweg.Checkpoints('run').resume(talweg.Optimizer())"
        codes.append(subprocess.run([sys.executable, "-c", second]).returncode)
    return pool.submit(rosen, x).result()
codes = []
for most in (2, 4):
    print(talweg.minimize(objective, [0, 0], jac=rosen_der, checkpoint="run", maxiter=most).nit)
""")
    assert done.stdout == "2\n4\n" and "another running job" in done.stderr


def test_hessp_follows_an_evaluation_after_a_resume():
    def run(**options):
        last = []

        def fun(x):
            last[:] = x
            return np.cosh(x).sum(), np.sinh(x)

        def hessp(x, v):
            assert last == x.tolist()
            if next(fails):
                raise KeyboardInterrupt
            return np.cosh(x) * v

        return talweg.minimize(fun, [1, 2, 3], jac=True, hessp=hessp, checkpoint="run", **options)

    fails = (k == 1 for k in range(1000))
    with pytest.raises(KeyboardInterrupt):
        run()
    assert run(check_resume=False).success


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_results_can_be_copied(duplicate):
    result = solve()
    same = duplicate(result)
    assert (same.x == result.x).all() and repr(same.report) == repr(result.report)
    assert same.report.constraints.keys() == result.report.constraints.keys() != set()
    x, jacobian = np.ones(2), np.stack([TIMES**0, TIMES], 1)
    optimizer = talweg.Optimizer(method="gauss_newton")
    optimizer.add("x", x).jacobian(jacobian)
    optimizer.residuals(residuals := jacobian @ x - TIMES**2)
    check = optimizer.check_jacobian(lambda: np.copyto(residuals, jacobian @ x**2 - TIMES**2))
    optimizer.step()
    for report in (check, optimizer.uncertainty(), optimizer.standing):
        assert str(duplicate(report)) == str(report)
    assert (
        duplicate(optimizer.uncertainty()).covariance == optimizer.uncertainty().covariance
    ).all()
    assert duplicate(talweg.Error("a", talweg.ErrorCode.io)).code == talweg.ErrorCode.io


STEPPING = """
import os, threading, time, numpy as np, talweg
x, g = np.ones({size}), np.ones({size})
optimizer = talweg.Optimizer(method="{method}")
optimizer.add("x", x, g)
started = threading.Event()
def multiply(arrays):
    started.set()
    while True:
        time.sleep(0.001)
optimizer.curvature_product(multiply)
def work():
    while True:
        optimizer.step(1.0)
        started.set()
threading.Thread(target=work, daemon=True).start()
started.wait()
"""


@pytest.mark.parametrize(("method", "size"), [("adam", 4), ("adam", 1 << 22), ("newton", 4)])
def test_exits_cleanly_while_a_thread_steps(method, size):
    for _ in range(3):
        assert python(STEPPING.format(method=method, size=size)).text == ""


@pytest.mark.parametrize(("method", "size"), [("adam", 1 << 20), ("newton", 4)])
def test_a_fork_amid_a_step_does_not_hang(method, size):
    done = python(
        STEPPING.format(method=method, size=size)
        + """
for _ in range(5):
    if os.fork() == 0:
        try:
            optimizer.step(1.0)
        except talweg.Error as error:
            print(error, flush=True)
        own = talweg.Optimizer()
        own.add("x", x, g)
        os._exit(own.step().step - 1)
    assert os.wait()[1] == 0
"""
    )
    assert method == "adam" or done.stdout.count("was forked while") == 5


def test_sr_solves_columns_of_any_size_or_says_that_it_has_not():
    rng = np.random.default_rng(0)
    derivatives = rng.normal(size=(600, 300)) * np.logspace(-2, 2, 300)

    def step(**options):
        optimizer = talweg.Optimizer(method="sr", **options)
        optimizer.add("x", x := np.zeros(300)).jacobian(derivatives)
        optimizer.residuals(np.sin(np.arange(600.0)))
        return x, optimizer.step()

    (dense, _), (x, report) = step(form="parameters"), step(form="cg")
    assert np.linalg.norm(x - dense) < 1e-4 * np.linalg.norm(dense)
    assert report.products < 45 and not report.solve_unfinished
    _, report = step(form="cg", max_cg_iterations=5)
    assert report.solve_unfinished and "max_cg_iterations" in report.text


def test_pip_names_the_missing_packages_and_calls_no_sudo():
    os.mkdir("bin")
    for name, body in {
        "id": "echo 1000",
        "sudo": "touch called",
        "dpkg-query": ":",
        "apt-get": ":",
    }.items():
        Path("bin", name).write_text(f"#!/bin/sh\n{body}\n")
        os.chmod(f"bin/{name}", 0o755)
    environment = {"PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}", "HOME": os.getcwd()}
    script = ROOT / "scripts/lib/prepare_wheel.sh"
    done = subprocess.run(["bash", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 1 and "sudo apt-get install g++ " in done.stderr
    assert not Path("called").exists()
