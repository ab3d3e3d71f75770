"""The problems of the files that an earlier release has stored."""

import numpy as np

import talweg
from support import Speeds, command, status

COUPLED = {name: f"method={name}" for name in ("lbfgs", "newton", "mma", "sqp")}
COUPLED["adam"] = "method=adam lr=1 gradient_scale=1e10"
SOLVED = ("lbfgs", "newton", "mma", "sqp")
TRAINED = {
    "adam": {"lr": 0.01},
    "soap": {"lr": 0.01, "block_size": 4, "precondition_frequency": 3},
    "lbfgs": {},
}
TIMES = np.linspace(0, 2, 15)


def answer(run):
    """Takes one step of a coupled run, and returns its exit code."""
    now, x = status(run), np.load(f"{run}/vp.npy")
    if now["request"] == "product":
        np.save("answer.npy", Speeds().product(x, np.load(f"{run}/direction/vp.npy")))
        words = ["--product", "answer.npy"]
    else:
        objective, gradient = Speeds()(x)
        np.save("answer.npy", gradient)
        words = ["--objective", objective, "--gradient", "answer.npy"]
    done = command("step", run, "--evaluation", now["evaluation"], *words, code=(0, 3, 4))
    return done.returncode


def solve(method, **options):
    """The minimum is at (1, 2, 3), or with the constraint at (1, 2, 2)."""
    target = np.array([1.0, 2, 3])
    if method == "newton":
        options["hess"] = lambda x: np.diag(np.cosh(x - target))
    if method in ("mma", "sqp"):
        options["constraints"] = {
            "type": "ineq",
            "fun": lambda x: 4 - x[2] ** 2,
            "jac": lambda x: [0, 0, -2 * x[2]],
        }
    return talweg.minimize(
        lambda x: (np.cosh(x - target).sum(), np.sinh(x - target)),
        [4.0, 4, 1],
        jac=True,
        method=method,
        bounds=[(0, 5)] * 3,
        **options,
    )


def solve_by_differences(**options):
    """The minimum is at (1, 2, 2)."""
    limit = {"type": "ineq", "fun": lambda x: 4 - x[2] ** 2}
    return talweg.minimize(
        lambda x: np.cosh(x - [1, 2, 3]).sum(), [4.0, 4, 1], constraints=limit, **options
    )


def fit(**options):
    """The best fit is (3, 1)."""
    return talweg.least_squares(
        lambda x: x[0] * np.exp(-x[1] * TIMES) - 3 * np.exp(-TIMES), [2.0, 2.0], **options
    )


def network():
    import torch

    model = torch.nn.Sequential(torch.nn.Linear(3, 6), torch.nn.Tanh(), torch.nn.Linear(6, 1))
    for k, tensor in enumerate(model.double().parameters()):
        tensor.data = torch.arange(tensor.numel()).double().add(k).sin().reshape(tensor.shape)
    return model


def train(model, optimizer):
    """Takes seven steps, and returns the last loss."""
    import torch

    inputs = torch.arange(60).double().square().sin().reshape(20, 3)

    def closure():
        model.zero_grad()
        loss = (model(inputs)[:, 0] - inputs.prod(1)).square().mean()
        loss.backward()
        return loss

    return [optimizer.step(closure, max_iter=1).item() for _ in range(7)][-1]
