"""A black box to calibrate: 12 Gummel-Poon parameters of a transistor, through `ngspice`.

The simulator prints six or seven digits. The 236 data are simulated ones with 1% of noise.
"""

import subprocess

import numpy as np

from c_api import Array

# For each parameter: its true value, and its bounds.
PARAMETERS = {
    "IS": (1.4e-14, 1e-18, 1e-10),
    "NF": (1.0, 0.8, 1.3),
    "BF": (255, 10, 2e3),
    "ISE": (1.4e-13, 1e-17, 1e-9),
    "NE": (1.6, 1.1, 3),
    "IKF": (0.28, 1e-3, 10),
    "VAF": (74, 5, 1e3),
    "RB": (10, 0.1, 1e3),
    "RE": (0.2, 1e-3, 10),
    "RC": (1, 1e-2, 100),
    "BR": (6, 0.1, 100),
    "ISC": (5e-12, 1e-16, 1e-8),
}
TRUTH, LOWER, UPPER = np.array(list(PARAMETERS.values())).T
DATA_COUNT = 236
LEAST_CHI_SQUARE = 189.8
DEVIATION = 0.01

# Gummel plots in both directions, and output curves at two base currents.
BENCH = """
vdrive drive 0 0.5
vforward_base drive forward_base 0
vforward_collector forward_collector 0 2
qforward forward_collector forward_base 0 device
vreverse_base drive reverse_base 0
vreverse_emitter reverse_emitter 0 2
qreverse 0 reverse_base reverse_emitter device
vsupply supply 0 1
ilow 0 low_base 20u
vlow supply low_collector 0
qlow low_collector low_base 0 device
ihigh 0 high_base 500u
vhigh supply high_collector 0
qhigh high_collector high_base 0 device
.control
set width=200
dc vdrive 0.35 0.95 0.025
print i(vforward_base) i(vforward_collector) i(vreverse_base) i(vreverse_emitter)
dc vsupply 0.1 10 0.3
print i(vlow) i(vhigh) v(low_base) v(high_base)
.endc
.end
"""


def simulate(values: Array) -> Array:
    """The logarithms of the currents and voltages, or NaN if the simulator has failed."""
    card = " ".join(
        f"{name}={value!r}" for name, value in zip(PARAMETERS, values.tolist(), strict=True)
    )
    deck = f"bench\n.model device npn({card}){BENCH}"
    run = subprocess.run(
        ["ngspice", "-n", "-b"], input=deck, capture_output=True, text=True, check=False
    )
    rows = [line.split("\t") for line in run.stdout.splitlines()]
    numbers = [float(cell) for row in rows if row[0].isdigit() for cell in row[2:6]]
    return (
        np.log(np.abs(numbers) + 1e-30)
        if len(numbers) == DATA_COUNT
        else np.full(DATA_COUNT, np.nan)
    )


class Misfit:
    """The residuals in standard deviations. It keeps the χ² of each call."""

    def __init__(self) -> None:
        self.data = simulate(TRUTH) + np.random.default_rng(1).normal(0, DEVIATION, DATA_COUNT)
        self.history: list[float] = []

    def __call__(self, values: Array) -> Array:
        """Runs one simulation."""
        residuals = (simulate(values) - self.data) / DEVIATION
        self.history.append(float(residuals @ residuals))
        return residuals

    def calls_until_fitted(self) -> float:
        """Until χ² is within 1 of the least. It is infinite if that has not happened."""
        is_fitted = np.array(self.history) < LEAST_CHI_SQUARE + 1
        return float(is_fitted.argmax() + 1) if is_fitted.any() else np.inf


def start(seed: int) -> Array:
    """Up to a decade from the truth, or a tenth of one for a parameter with narrow bounds."""
    reach = np.where(UPPER < 5 * LOWER, 0.1, 1)
    decades = reach * np.random.default_rng(seed).uniform(-1, 1, len(TRUTH))
    return np.clip(TRUTH * 10**decades, 1.02 * LOWER, UPPER / 1.02)
