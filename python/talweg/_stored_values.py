"""Tells whether a function is still the one that a checkpoint was made with."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from talweg._arrays import Reals

# Of two differences between noisy values, one is this many times the other once in 150 cases.
NOISE_MARGIN = 100


def _distance(a: Reals, b: Reals) -> float:
    is_same = (a == b) | (np.isnan(a) & np.isnan(b))
    return float(np.max(np.abs(a[~is_same] - b[~is_same]), initial=0))


@dataclass
class StoredValues:
    """What a function has given at some point, and a call that evaluates it there again."""

    values: Reals
    evaluate: Callable[[], Reals]
    size: float = 0  # of the terms, where these cancel in the values

    def come_again(self, tolerance: float) -> bool:
        """As nearly as that share of their size, or as the function repeats itself."""
        if (first := self.evaluate()).shape != self.values.shape:
            return False
        gap = _distance(first, self.values)
        size = np.max(np.abs(self.values[np.isfinite(self.values)]), initial=self.size)
        if gap <= tolerance * size:
            return True
        return gap <= NOISE_MARGIN * _distance(first, self.evaluate()) < np.inf
