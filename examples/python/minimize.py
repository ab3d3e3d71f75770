"""Finds the lightest can that holds a litre, in metres and kilograms, through SciPy's interface."""

import numpy as np
from scipy.optimize import NonlinearConstraint, minimize

import talweg

SHEET = 0.54  # kg/m²


def mass(x: np.ndarray) -> tuple[float, list[float]]:
    """Of a can with that radius and height, and its gradient."""
    radius, height = x
    rim = 2 * np.pi * SHEET
    return rim * radius * (radius + height), [rim * (2 * radius + height), rim * radius]


litre = NonlinearConstraint(lambda x: np.pi * x[0] ** 2 * x[1], 1e-3, np.inf)
result = minimize(
    mass,
    [0.1, 0.3],
    jac=True,
    bounds=[(0.01, 1)] * 2,
    constraints=litre,
    method=talweg.minimize,
    options={"progress": True, "checkpoint": "can"},
)
print(f"radius={result.x[0]:.5f} height={result.x[1]:.5f} success={result.success}")
