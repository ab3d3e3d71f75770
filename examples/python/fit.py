"""Fits Arrhenius's law to noisy rates, with error bars, and draws how the fit went."""

import numpy as np

import talweg

kelvin = np.linspace(300, 400, 30)
rng = np.random.default_rng(0)
rates = 2e9 * np.exp(-6e4 / (8.314 * kelvin)) * (1 + 0.02 * rng.standard_normal(30))


def residuals(x: np.ndarray) -> np.ndarray:
    """The relative errors, for a prefactor in 1/s and an energy in J/mol."""
    errors: np.ndarray = x[0] * np.exp(-x[1] / (8.314 * kelvin)) / rates - 1
    return errors


fit = talweg.least_squares(residuals, [1e8, 5e4], progress=True, log="fit.csv")
talweg.plot("fit.csv", "fit.png")
print(f"energy={fit.x[1]:.0f} standard_error={fit.standard_errors[1]:.0f}")
