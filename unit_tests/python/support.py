"""Running the command and other programs, and a problem in physical units."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import talweg

ROOT = Path(__file__).resolve().parents[2]
COMMAND = Path(talweg._core.__file__).with_name("talweg")


def launch(*words, ranks=1, code=0):
    """Returns what a program prints. `code` is its exit code, or several, or None for any."""
    launcher = ["mpiexec", "-n", ranks] if ranks > 1 else []
    done = subprocess.run(
        [str(word) for word in (*launcher, *words)],
        capture_output=True,
        text=True,
        errors="replace",
        timeout=120,
        env=os.environ | ({"OMP_NUM_THREADS": "1"} if ranks > 1 else {}),
    )
    done.text = done.stdout + done.stderr
    assert code is None or done.returncode in np.atleast_1d(code), done.text
    return done


def command(*words, **settings):
    return launch(COMMAND, *words, **settings)


def python(source, **settings):
    Path("program.py").write_text(source)
    return launch(sys.executable, "program.py", **settings)


def status(run="run"):
    return json.loads(command("status", run, "--json").stdout)


def refused(*words, naming, ranks=1):
    text = command(*words, code=2, ranks=ranks).text
    assert all(part in text for part in np.atleast_1d(naming)), text


class Speeds:
    """Wave speeds near 3,500 m/s, with a tiny misfit that is not quadratic."""

    def __init__(self, shape=(4, 5), dtype="float64"):
        rng = np.random.default_rng(1)
        self.truth = 3500 + 200 * rng.uniform(-1, 1, shape)
        self.weights = 1e2 * rng.uniform(1, 5, shape)
        self.start = np.full(shape, 3400, dtype)

    def errors(self, x):
        return 1 / x.astype(float) - 1 / self.truth

    def __call__(self, x):
        errors = self.errors(x)
        gradient = -self.weights * errors / x.astype(float) ** 2
        return float(np.sum(self.weights * errors**2) / 2), gradient.astype(x.dtype)

    def product(self, x, direction):
        return self.weights / x**4 * direction


def in_process(problem, options, steps=1000, bounds=(1500, 4500)):
    """The points that an optimizer in this process visits, with the one that it ends at."""
    x, gradient = problem.start.copy(), np.zeros_like(problem.start)
    opt = talweg.Optimizer(options)
    opt.add("vp", x, gradient).bounds(*bounds)
    points = [x.copy()]
    while len(points) <= steps and opt.request != talweg.Request.none:
        if opt.request == talweg.Request.product:
            direction, product = opt.request_arrays["vp"]
            product[...] = problem.product(x, direction)
            opt.step()
        else:
            objective, gradient[...] = problem(x)
            opt.step(objective)
        points.append(x.copy())
    return points
