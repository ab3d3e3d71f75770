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
        boxes = self.upper - self.lower
        guess = np.where(np.isfinite(boxes), boxes, np.abs(start).max() or 1.0)
        self.rounding = float(np.finfo(start.dtype).eps)
        self.share = self.rounding ** (1 / 3)
        # An entry that has shrunk is still moved by some of the size that it began with.
        self.sizes = 1e-2 * np.where(start != 0, np.abs(start), guess)
        if scale is not None:
            self.sizes = np.broadcast_to(scale, start.shape)
        self.limits = self.share * (boxes if scale is None else self.sizes)
        # What the first derivatives have shown to be too wide, or Inf. It is NaN until then.
        self.widest = np.full(start.size, np.nan)
        self.has_seen_change = not boxes.any()

    def jacobian(self, function: Callable[[Reals], Reals], x: Reals, values: Reals) -> Reals:
        """The derivatives of `function`, whose `values` at `x` are known, by each entry."""
        return np.stack([self._column(function, x, values, i) for i in range(x.size)], axis=1)

    def _column(self, function: Callable[[Reals], Reals], x: Reals, values: Reals, i: int) -> Reals:
        below, above = float(x[i] - self.lower[i]), float(self.upper[i] - x[i])
        room, least = max(below, above) / 2, 16 * self.rounding * abs(float(x[i]))
        if room <= least / 8:  # the bounds hold this entry
            return np.zeros(values.shape)

        def probe(width: float) -> tuple[Reals, Reals, Reals]:
            """The slope, half the curvature, and the larger change, from two more points."""
            inward = width if above >= below else -width
            moves = (width, -width) if width <= min(below, above) else (inward, 2 * inward)
            points = [x.copy(), x.copy()]
            for point, move in zip(points, moves, strict=True):
                point[i] = np.clip(x[i] + move, self.lower[i], self.upper[i])
            a, b = (float(point[i]) - float(x[i]) for point in points)
            first, second = (function(point) - values for point in points)
            self.has_seen_change |= bool(first.any() or second.any())
            bend = (second / b - first / a) / (b - a)
            return first / a - a * bend, bend, np.maximum(np.abs(first), np.abs(second))

        width = min(self.share * max(abs(float(x[i])), self.sizes[i]), self.limits[i])
        width = min(max(float(np.fmin(width, self.widest[i])), least), room)
        slope, bend, change = probe(width)
        blur = 1e3 * self.rounding * np.abs(values)
        if np.isnan(self.widest[i]):
            self.widest[i] = np.inf
            # The function may vary on a far finer scale than the entry's size suggests.
            for _ in range(8):
                is_curved = np.abs(bend) * width > np.maximum(1e-3 * np.abs(slope), blur / width)
                if not (is_curved | ~np.isfinite(slope)).any() or width / 100 < least:
                    break
                narrower = probe(width / 100)
                is_alike = (
                    np.abs(narrower[1] - bend) <= 0.01 * np.abs(bend) + blur * (100 / width) ** 2
                )
                if is_alike.all():  # it is a parabola, for which any width is exact
                    break
                slope, bend, change = narrower
                self.widest[i] = width = width / 100
        for _ in range(3):  # where rounding hides the change, a wider difference may show it
            if not (change <= blur).all() or width == room:
                break
            slope, bend, change = probe(width := min(100 * width, room))
        return slope
