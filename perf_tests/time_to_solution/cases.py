"""The problems, and what each method may try on them."""

from dataclasses import dataclass

TITLES = {
    "adam": "Adam",
    "adadelta": "Adadelta",
    "shampoo": "Shampoo",
    "soap": "SOAP",
    "muon": "Muon",
    "kfac": "K-FAC",
    "lbfgs": "L-BFGS",
    "gauss_newton": "Gauss-Newton",
}


@dataclass(frozen=True)
class Contender:
    """A method, with the example's settings apart from the options in `choices`. Tuning starts from
    the first value of each, and tries the other values of one option after another."""

    method: str
    choices: dict[str, list[float]]
    trial_steps: int  # near what it needs, since the best settings depend on the length
    library: str = "Talweg"
    has_schedule: bool = True

    @property
    def name(self) -> str:
        """For tables and legends."""
        title = TITLES[self.method]
        return title if self.library == "Talweg" else f"{self.library} {title}"


@dataclass(frozen=True)
class Problem:
    """An example program, and the error at which it counts as solved."""

    program: str
    error_name: str
    target: float
    rows: int  # in a run's history
    contenders: list[Contender]
    plotted_up_to: float | None = None  # on a linear scale; without it, all on a logarithmic one
    plotted_down_to: float | None = None  # on the logarithmic scale


def longest_run(problem: Problem, contender: Contender) -> float:
    """The seconds beyond which a method is given up."""
    if problem.program == BURGERS.program:
        return 35
    return 600 if problem is POISSON and contender.library == "PyTorch" else 20


SLOW = [0.99, 0.95, 0.997]
POISSON_ADAM = {"lr": [0.1, 0.03, 0.3], "beta1": [0.997, 0.99, 0.999], "beta2": SLOW}
POISSON = Problem(
    "pinn_poisson",
    "RMS error",
    target=1e-4,
    rows=100,
    plotted_down_to=1e-6,
    contenders=[
        Contender("adam", POISSON_ADAM, 10000),
        Contender("adadelta", {"lr": [3, 1, 10], "rho": SLOW, "eps": [1e-6, 1e-8, 1e-4]}, 10000),
        Contender("shampoo", {"lr": [0.03, 0.01, 0.1], "beta1": SLOW, "graft_beta2": SLOW}, 5000),
        Contender("soap", {"lr": [0.1, 0.03, 0.3], "beta1": SLOW, "beta2": SLOW}, 5000),
        Contender(
            "muon", {"lr": [0.01, 0.003, 0.03], "momentum": SLOW, "halley_steps": [1, 2]}, 10000
        ),
        Contender(
            "kfac",
            {
                "momentum": [0.5, 0.3, 0.8],
                "curvature_ema": [0.5, 0.2, 0.9],
                "damping": [1e-24, 1e-28, 1e-18],
            },
            500,
            has_schedule=False,
        ),
        Contender("lbfgs", {"history": [100, 30, 50, 70, 150, 200, 300]}, 4000, has_schedule=False),
        Contender(
            "gauss_newton",
            {"first_step": [1, 0.1, 0.3, 3], "max_corrections": [3, 0, 6, 12]},
            600,
            has_schedule=False,
        ),
        Contender("adam", POISSON_ADAM, 10000, "PyTorch"),
        Contender(
            "lbfgs",
            {"history": [100, 30, 50, 70, 200], "loss_scale": [1e6, 1, 1e9]},
            4000,
            "PyTorch",
            has_schedule=False,
        ),
    ],
)

MEDIUM = [0.95, 0.9, 0.98]
RATES = [0.01, 0.005, 0.02]
MEDIUM_SQUARES = [0.95, 0.99, 0.9]
BURGERS_ADAM = {"lr": [0.005, 0.0025, 0.01], "beta1": [0.9, 0.8, 0.95], "beta2": MEDIUM_SQUARES}
BURGERS = Problem(
    "pinn_burgers",
    "RMS error",
    target=0,  # burgers.py sets it to Adam's final error
    rows=1,  # the error jumps about until a schedule ends, so only the last one counts
    contenders=[
        Contender("adam", BURGERS_ADAM, 10000),
        Contender("soap", {"lr": RATES, "beta1": MEDIUM, "beta2": MEDIUM_SQUARES}, 1600),
        Contender("shampoo", {"lr": RATES, "beta1": MEDIUM, "graft_beta2": MEDIUM_SQUARES}, 2000),
        Contender(
            "muon", {"lr": [0.02, 0.01, 0.04], "momentum": MEDIUM, "halley_steps": [1, 2]}, 2000
        ),
        Contender(
            "kfac",
            {
                "norm_constraint": [1e-4, 1e-5, 1e-3],
                "damping": [1e-3, 1e-4, 1e-2],
                "momentum": [0.7, 0.5, 0.9],
            },
            1000,
        ),
        Contender("gauss_newton", {"max_corrections": [3, 1, 0]}, 400, has_schedule=False),
    ],
)

FAST = [0.9, 0.8, 0.97]
BLOCKS: list[float] = [128, 64, 256]
IMAGES_ADAM = {"lr": [3e-3, 1e-3, 1e-2], "beta1": FAST, "beta2": [0.999, 0.99, 0.9]}
CLASSIFIER = Problem(
    "classify_idx",
    "test error",
    target=0.115,
    rows=12,
    plotted_up_to=0.35,
    contenders=[
        Contender("adam", IMAGES_ADAM, 469),
        Contender("adadelta", {"lr": [2, 1, 4], "rho": FAST, "eps": [1e-6, 1e-7, 1e-5]}, 469),
        Contender("shampoo", {"lr": [3e-3, 1e-3, 1e-2], "beta1": FAST, "block_size": BLOCKS}, 469),
        Contender("soap", {"lr": [3e-3, 1e-3, 1e-2], "beta1": FAST, "block_size": BLOCKS}, 469),
        Contender(
            "muon", {"lr": [0.01, 0.003, 0.03], "momentum": FAST, "halley_steps": [1, 2]}, 469
        ),
        Contender(
            "kfac",
            {
                "lr": [0.05, 0.02, 0.15],
                "damping": [0.03, 0.01, 0.1],
                "norm_constraint": [2e-4, 6e-4, 2e-3],
            },
            469,
        ),
        # All 60,000 images are one batch here, so the time allows too few steps to tune much.
        Contender("lbfgs", {"history": [20, 5]}, 10, has_schedule=False),
        Contender("adam", IMAGES_ADAM, 469, "PyTorch"),
        Contender("lbfgs", {"history": [20, 5]}, 10, "PyTorch", has_schedule=False),
    ],
)
