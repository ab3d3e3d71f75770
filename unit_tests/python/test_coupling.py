import os
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import talweg
from support import COMMAND, Speeds, command, in_process, python, refused, status

ENDED = (0, 3, 4)
PROBLEM = Speeds()


def init(options="method=lbfgs", *more, problem=PROBLEM, ranks=1):
    np.save("start.npy", problem.start)
    words = ["--options", options, "--parameter", "vp=start.npy", "--bounds", "vp=1500:4500"]
    return command("init", "run", *words, *more, ranks=ranks)


def evaluate(number, problem=PROBLEM):
    """Runs the solver, and returns the words of its step."""
    x = np.load("run/vp.npy")
    if status()["request"] == "product":
        np.save("product.npy", problem.product(x, np.load("run/direction/vp.npy")))
        return ["step", "run", "--evaluation", number, "--product", "vp=product.npy"]
    objective, gradient = problem(x)
    np.save("gradient.npy", gradient)
    return [
        "step",
        "run",
        "--evaluation",
        number,
        "--objective",
        objective,
        "--gradient",
        "vp=gradient.npy",
    ]


def snapshot():
    return {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "method", sorted(set(talweg.method_names()) - {"gauss_newton", "sr", "kfac"})
)
def test_visits_the_points_of_a_run_in_process(method):
    ends = method in ("lbfgs", "newton", "mma", "sqp")
    options = f"method={method} " + ("gradient_share=1e-3" if ends else "lr=1 gradient_scale=1e10")
    points = in_process(PROBLEM, options, 1000 if ends else 3)
    init(options)
    for number, point in enumerate(points[1:], start=1):
        command(*evaluate(number), code=3 if ends and number == len(points) - 1 else 0)
        assert (np.load("run/vp.npy") == point).all()
    assert len(Path("run/log.csv").read_text().splitlines()) > 2


def test_repeating_changes_nothing():
    init("method=lbfgs max_evaluations=2")
    for number, code in [(1, 0), (2, 4)]:
        words = evaluate(number)
        command(*words, code=code)
        before = snapshot()
        os.remove("gradient.npy")
        command(*words, code=code)
        init("method=lbfgs max_evaluations=2")
        refused(*words[:3], number + 2, naming=f"next one of run is {number + 1}")
        assert snapshot() == before
    refused(*evaluate(1), naming="--evaluation 1")
    refused(*evaluate(3), naming="has ended")
    refused("init", "run", "--parameter", "vp=start.npy", naming="other flags")
    assert snapshot() == before and status()["ending"] == "max_evaluations"
    command(*evaluate(3), "--options", "max_evaluations=9")
    assert command("status", "run", "--get", "evaluation").stdout == "4\n"


def test_two_at_once_take_one_step():
    init()
    words = [str(word) for word in (COMMAND, *evaluate(1))]
    jobs = [subprocess.Popen(words, stdout=subprocess.DEVNULL) for _ in range(4)]
    assert [job.wait() for job in jobs] == [0] * 4
    assert (np.load("run/vp.npy") == in_process(PROBLEM, "method=lbfgs", 1)[-1]).all()


KILLER = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
static int calls;
#define COUNTED(name, parameters, arguments) int name parameters { \\
  if (++calls == atoi(getenv("KILL_AT"))) raise(SIGKILL); \\
  return ((int (*) parameters)dlsym(RTLD_NEXT, #name)) arguments; }
COUNTED(fsync, (int a), (a))
COUNTED(rename, (const char* a, const char* b), (a, b))
COUNTED(remove, (const char* a), (a))
"""


def test_survives_a_kill_at_every_call():
    Path("killer.c").write_text(KILLER)
    subprocess.run(["cc", "-shared", "-fPIC", "killer.c", "-o", "killer.so", "-ldl"], check=True)

    def is_killed(words, call):
        environment = os.environ | {"LD_PRELOAD": "./killer.so", "KILL_AT": str(call)}
        words = [str(word) for word in (COMMAND, *words)]
        return subprocess.run(words, env=environment, stdout=subprocess.DEVNULL).returncode == -9

    points = in_process(PROBLEM, "method=newton", 3)
    for call in range(1, 100):
        shutil.rmtree("run", ignore_errors=True)
        np.save("start.npy", PROBLEM.start)
        words = "init run --options method=newton --parameter vp=start.npy --bounds 1500:4500"
        kills = [is_killed(words.split(), call)]
        command(*words.split())
        for number in (1, 2):
            words = evaluate(number)
            kills.append(is_killed(words, call))
            if call % 2 == 0 or status()["evaluation"] == number:
                command(*words)
            assert (np.load("run/vp.npy") == points[number]).all()
        command(*evaluate(3))
        assert (np.load("run/vp.npy") == points[3]).all()
        assert Path("run/log.csv").read_text().count("\n1,0,") == 1
        assert sorted(os.listdir("run/state")) == ["2", "3", "lock", "setup"]
        if not any(kills):
            break
    assert 10 < call < 99


def test_refuses_stale_short_and_misshapen_files():
    init()
    command(*evaluate(1))
    words = ["step", "run", "--evaluation", 2, "--objective", 1e-6, "--gradient"]
    before = snapshot()
    refused(*words, "vp=gradient.npy", naming="gradient.npy is stale")
    refused(*words, "vp=run/vp.npy", naming="not the solver")
    np.save("old.npy", np.ones((4, 5)))
    os.utime("old.npy", (time.time() - 60,) * 2)
    refused(*words, "vp=old.npy", naming="old.npy is stale")
    np.save("turned.npy", np.ones((5, 4)))
    refused(*words, "vp=turned.npy", naming=["turned.npy", "5x4, not 4x5"])
    np.save("good.npy", np.ones((4, 5)))
    Path("short.npy").write_bytes(Path("good.npy").read_bytes()[:-8])
    refused(*words, "vp=short.npy", naming=["short.npy", "too short"])
    refused(*words, "vp=none.npy", naming="no file none.npy")
    refused(*words, "pv=good.npy", naming="--gradient vp=")
    refused(*words, "vp=good.npy", "vp=./good.npy", naming="twice")
    refused(*words[:-1], naming="needs --gradient vp")
    refused(*words[:-3], "--gradient", "good.npy", naming="needs --objective")
    refused(*words[:-1], "--product", "good.npy", naming="takes no --product")
    assert snapshot() == before
    command(*evaluate(2))


def test_notices_and_repairs_changed_parameters():
    init()
    first = evaluate(1)
    command(*first)
    point = np.load("run/vp.npy")
    np.save("run/vp.npy", point + 1)
    second = evaluate(2)
    refused(*second, naming="run/vp.npy no longer holds")
    time.sleep(0.02)
    command(*first)
    refused(*second, naming="stale")
    os.remove("run/vp.npy")
    command(*first)
    assert (np.load("run/vp.npy") == point).all()
    shutil.copytree("run", "copy", copy_function=shutil.copy)
    shutil.rmtree("run")
    os.rename("copy", "run")
    command(*evaluate(2))


def test_goes_back_past_a_damaged_state():
    init()
    first = evaluate(1)
    command(*first)
    command(*evaluate(2))
    os.truncate("run/state/2/checkpoint.h5", 1000)
    refused(*evaluate(3), naming="remove the folder run/state/2")
    shutil.rmtree("run/state/2")
    command(*first)
    command(*evaluate(2))
    assert (np.load("run/vp.npy") == in_process(PROBLEM, "method=lbfgs", 2)[-1]).all()


def test_adds_up_shots_and_misses_none():
    def shoot(shares):
        objective, gradient = PROBLEM(np.load("run/vp.npy"))
        shutil.rmtree("shots", ignore_errors=True)
        os.mkdir("shots")
        for shot, share in enumerate(shares):
            np.save(f"shots/{shot}.npy", share * gradient)
            Path(f"shots/{shot}.txt").write_text(f"{share * objective:.17E}".replace("E", "D"))
        return ["--objective", "shots/*.txt", "--gradient", "vp=shots/*.npy"]

    init()
    refused(
        "step", "run", "--evaluation", 1, *shoot([0.5, 0.5]), "--shots", 3, naming="--shots says 3"
    )
    command("step", "run", "--evaluation", 1, *shoot([0.25, 0.25, 0.5]))
    refused("step", "run", "--evaluation", 2, *shoot([0.5, 0.5]), naming="2 terms now, and had 3")
    command("step", "run", "--evaluation", 2, *shoot([0.5, 0.5]), "--shots", 2)
    assert (np.load("run/vp.npy") == in_process(PROBLEM, "method=lbfgs", 2)[-1]).all()


def test_backs_off_from_a_failed_solve():
    init()
    command(*evaluate(1))
    far = np.abs(np.load("run/vp.npy") - PROBLEM.start).max()
    command("step", "run", "--evaluation", 2, "--objective", "NaN")
    assert 0 < np.abs(np.load("run/vp.npy") - PROBLEM.start).max() < far


def test_checks_what_init_is_given():
    np.save("start.npy", PROBLEM.start)
    np.save("nan.npy", np.array([1, np.nan]))
    np.save("whole.npy", np.arange(3))
    start = ["--parameter", "vp=start.npy"]
    for words, naming in [
        ([], "needs a parameter"),
        (["--parameter", "start.npy"], "must start with a name"),
        (["--parameter", "vp=nan.npy"], "NaN"),
        (["--parameter", "vp=whole.npy"], "<i8"),
        ([*start, "--bounds", "vp=1500"], "LOWER:UPPER"),
        ([*start, "--bounds", "vp=1,5:2"], "point"),
        ([*start, "--bounds", "vp=2:1"], "bounds"),
        ([*start, "--options", "method=lbgfs"], "lbfgs"),
        ([*start, "--constraint", "mass=:1"], "cannot take"),
        (["--parameter", "a/b=start.npy", "a_b=start.npy"], "both be written"),
    ]:
        refused("init", "run", *words, naming=naming)
    refused("status", "run", naming="no run in run")
    refused("init", ".", "--parameter", "start=start.npy", naming="would overwrite")
    command("init", "run", *start, "--options", "method=lbfgs", "--bounds", "3450:")
    assert (np.load("run/vp.npy") == 3450).all()


@pytest.mark.parametrize("options", ["method=sqp", "method=mma conservative=true"])
def test_constraints_and_arrays_of_bounds(options):
    weights = np.array([1.0, 4, 9, 16])
    np.save("start.npy", np.ones(4))
    np.save("upper.npy", np.array([10, 10, 10, 3.0]))
    command(
        "init",
        "run",
        "--options",
        options,
        "--parameter",
        "x=start.npy",
        "--bounds",
        "x=0.1:",
        "--upper",
        "x=upper.npy",
        "--constraint",
        "mass=:9",
        "size=:100",
        "--coefficients",
        "mass:x=1",
    )
    for number in range(1, 100):
        x = np.load("run/x.npy")
        words = ["--objective", np.sum(weights / x), "--constraint", f"size={x @ x}"]
        if status()["request"] == "evaluation":
            np.save("g.npy", -weights / x**2)
            np.save("c.npy", 2 * x)
            words += ["--gradient", "x=g.npy", "--constraint-gradient", "size:x=c.npy"]
        if command("step", "run", "--evaluation", number, *words, code=ENDED).returncode:
            break
    np.testing.assert_allclose(np.load("run/x.npy"), [1, 2, 3, 3], rtol=1e-4)
    assert status()["status"] == "converged"
    assert status()["constraints"]["mass"]["multiplier"] == pytest.approx(1, rel=1e-3)


@pytest.mark.parametrize("ranks", [1, 2])
def test_fits_residuals_of_two_experiments(ranks):
    times = np.linspace(0, 2, 15)
    data = 3 * np.exp(-times) + 0.01 * np.cos(40 * times)

    def residuals(x):
        return x[0] * np.exp(-x[1] * times) - data

    def jacobian(x):
        return np.exp(-x[1] * times)[:, None] * np.stack([times**0, -x[0] * times], 1)

    np.save("start.npy", [2.0, 2.0])
    command("init", "run", "--options", "method=gauss_newton", "--parameter", "x=start.npy")
    last = None
    for number in range(1, 100):
        x = np.load("run/x.npy")
        step = ["step", "run", "--evaluation", number]
        words = ["--residuals", "r0.npy", "r1.npy"]
        if number == 2:
            np.save("few.npy", np.ones(3))
            refused(
                *step, "--residuals", "few.npy", "--shots", 1, naming="3 residuals now, and had 15"
            )
            command(*step, "--objective", "nan", ranks=ranks)
            continue
        for k, rows in enumerate(np.split(np.arange(15), [4])):
            if not np.array_equal(x, last):
                np.save(f"r{k}.npy", residuals(x)[rows])
            np.save(f"j{k}.npy", np.asfortranarray(jacobian(x)[rows]))
        last = x
        words += ["--jacobian", "x=j?.npy"] if status()["request"] == "evaluation" else []
        if command(*step, *words, code=(0, 3), ranks=ranks if number < 6 else 1).returncode:
            break
    fit = talweg.least_squares(residuals, [2, 2], jacobian)
    np.testing.assert_allclose(np.load("run/x.npy"), fit.x, rtol=1e-7)
    np.testing.assert_allclose(np.load("run/standard_errors/x.npy"), fit.standard_errors, rtol=1e-5)


@pytest.mark.parametrize("method", ["sr", "kfac burn_in_steps=0"])
def test_takes_samples_and_statistics(method):
    rng = np.random.default_rng(0)
    shapes = {"g": (2, 3), "in": (9, 3), "out": (9, 2), "e": (9,), "o": (9, 2, 3), "w": (9,)}
    arrays = {name: np.zeros(shape) for name, shape in shapes.items()}
    x = np.ones((2, 3))
    np.save("start.npy", x)
    opt = talweg.Optimizer(f"method={method}")
    opt.add("x", x, arrays["g"]).jacobian(arrays["o"])
    if method == "sr":
        opt.residuals(arrays["e"])
        opt.row_weights(arrays["w"])
        declared, words = [], "--residuals e.npy --jacobian o.npy --row-weights w.npy"
    else:
        layer = opt.add_layer("dense", "x")
        declared, words = (
            ["--layer", "dense=x"],
            "--gradient g.npy --inputs in.npy --cotangents out.npy",
        )
    command("init", "run", "--options", f"method={method}", "--parameter", "x=start.npy", *declared)
    for number in (1, 2, 3):
        for name, array in arrays.items():
            array[...] = rng.uniform(0.1, 1, array.shape)
            np.save(name, array)
        if declared:
            layer.record(arrays["in"], arrays["out"])
        opt.step()
        command("step", "run", "--evaluation", number, *words.split())
    assert (np.load("run/x.npy") == x).all() and (x != 1).all()


@pytest.mark.parametrize("shape", [(13, 5), (2, 9), (2,), ()])
def test_any_number_of_ranks_takes_the_same_step(shape):
    problem = Speeds(shape)
    options = "method=newton reproducible=true"
    init(options, problem=problem, ranks=2)
    for number, ranks in enumerate([3, 1, 2], start=1):
        assert command(*evaluate(number, problem), ranks=ranks).stdout.count("Took") == 1
    np.testing.assert_allclose(
        np.load("run/vp.npy"), in_process(problem, options, 3)[-1], rtol=1e-14
    )
    if shape == ():
        refused("step", "run", "--evaluation", 4, naming="needs", ranks=2)


def test_no_rank_holds_a_whole_array():
    mebibytes, ranks = 512, 8
    array = np.ones((mebibytes, 1 << 17), order="F")
    np.save("start.npy", array)
    command(
        "init", "run", "--options", "method=sgd lr=1", "--parameter", "x=start.npy", ranks=ranks
    )
    array.tofile("gradient.bin")
    done = python(f"""
import resource, subprocess
words = "step run --evaluation 1 --gradient x=gradient.bin:raw".split()
subprocess.run(["mpiexec", "-n", "{ranks}", "{COMMAND}", *words], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)
""")
    assert 2 * mebibytes / ranks < int(done.stdout.split()[-1]) < mebibytes / 2
    assert not np.load("run/x.npy").any()
    shutil.rmtree("run")
    for name in ("start.npy", "gradient.bin"):
        os.remove(name)
