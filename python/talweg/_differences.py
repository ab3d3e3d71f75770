"""Derivatives from differences, for functions that come without any."""

from collections.abc import Callable

import numpy as np
import numpy.typing as npt

from talweg._arrays import Reals


class Differences:
    """Differences of second order, which keep within the bounds."""

    def __init__(
        self, start: Reals, lower: npt.ArrayLike, upper: npt.ArrayLike, scale: npt.ArrayLike | None
    ) -> None:
        self.lower, self.upper = (np.broadcast_to(end, start.shape) for end in (lower, upper))
        widths = self.upper - self.lower
        guess = np.where(np.isfinite(widths), widths, np.abs(start).max() or 1.0)
        sizes = np.minimum(np.where(start != 0, np.abs(start), guess), widths)
        # An entry that has shrunk is still moved by some of the size that it began with.
        self.sizes = 1e-2 * (sizes if scale is None else np.broadcast_to(scale, start.shape))
        self.rounding = float(np.finfo(start.dtype).eps)
        self.has_seen_change = False

    def jacobian(self, function: Callable[[Reals], Reals], x: Reals, values: Reals) -> Reals:
        """The derivatives of `function`, whose `values` at `x` are known, by each entry."""
        return np.stack([self._column(function, x, values, i) for i in range(x.size)], axis=1)

    def _column(self, function: Callable[[Reals], Reals], x: Reals, values: Reals, i: int) -> Reals:
        below, above = float(x[i] - self.lower[i]), float(self.upper[i] - x[i])
        width = self.rounding ** (1 / 3) * max(abs(float(x[i])), self.sizes[i])
        column = np.zeros(values.shape)
        for _ in range(4):
            inward = min(width, max(below, above) / 2) * (1 if above >= below else -1)
            moves = (width, -width) if width <= min(below, above) else (inward, 2 * inward)
            points = [x.copy(), x.copy()]
            for point, move in zip(points, moves, strict=True):
                point[i] = np.clip(x[i] + move, self.lower[i], self.upper[i])
            a, b = (float(point[i]) - float(x[i]) for point in points)
            if a in (0, b):  # the bounds hold this entry
                break
            first, second = (function(point) - values for point in points)
            column = (first * (b / a) - second * (a / b)) / (b - a)
            # Where rounding hides the change, a wider difference may show it.
            change = np.maximum(np.abs(first), np.abs(second))
            self.has_seen_change |= bool(change.any())
            if not (change <= 1e3 * self.rounding * np.abs(values)).all() or abs(inward) < width:
                break
            width *= 100
        return column
