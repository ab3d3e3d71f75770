"""Two designs that are hard on MMA: many stress constraints, and a steep projection."""

import numpy as np
from scipy import linalg, optimize

import talweg


class Cantilever:
    """A plane truss of aluminium in SI units, with five bars in each bay and two load cases."""

    young, density, strength = 6.8948e10, 2768.0, 1.7237e8

    def __init__(self, bays):
        pairs = [(0, 2), (1, 3), (0, 3), (1, 2), (0, 1)]
        ends = np.concatenate([np.add(pairs, 2 * bay) for bay in range(bays)])
        joints = np.column_stack([np.repeat(np.arange(bays, -1, -1), 2), [0, 2] * (bays + 1)])
        spans = joints[ends[:, 1]] - joints[ends[:, 0]]
        self.lengths = np.hypot(*spans.T)
        bars = np.arange(len(ends))
        incidence = np.zeros((len(ends), len(joints), 2))
        incidence[bars, ends[:, 1]] = spans / self.lengths[:, None]
        incidence[bars, ends[:, 0]] = -spans / self.lengths[:, None]
        self.elongation = incidence[:, :-2].reshape(len(ends), -1)
        self.forces = np.zeros((4 * bays, 2))
        self.forces[1, 0] = -1e5
        self.forces[3::4, 1] = 2e5 / bays
        self.forces[0, 1] = 3e5
        self.limits = np.tile([*[self.strength] * len(ends), 1e-3 * bays**2], 2)

    def weigh(self, areas):
        return self.density * areas @ self.lengths, self.density * self.lengths

    def respond(self, areas):
        """The stresses and the tip's sag in both cases, and their derivatives."""
        per_length = self.young / self.lengths
        flexibility = linalg.inv(self.elongation.T * (per_length * areas) @ self.elongation)
        readings = np.vstack([per_length[:, None] * self.elongation @ flexibility, flexibility[1]])
        cases = (readings @ self.forces).T
        by_bar = readings @ self.elongation.T
        return cases.ravel(), np.vstack([-by_bar * case[:-1] for case in cases])

    def usage(self, areas):
        return np.abs(self.respond(areas)[0] / self.limits).max()

    def design(self, start=1e-2, **options):
        stresses = optimize.NonlinearConstraint(
            lambda a: self.respond(a)[0], -self.limits, self.limits, lambda a: self.respond(a)[1]
        )
        areas = np.full(self.lengths.size, start)
        bounds = optimize.Bounds(1e-5, 5e-2)
        return talweg.minimize(
            self.weigh, areas, jac=True, bounds=bounds, constraints=stresses, **options
        )


class CooledPlate:
    """A heated plate with a small sink at one edge, of which 40% may be of a good conductor."""

    def __init__(self, side=24, sharpness=64):
        self.sharpness, self.count = sharpness, side * side
        places = np.indices((side, side)).reshape(2, -1).T
        distances = np.linalg.norm(places[:, None] - places, axis=2)
        self.first, self.second = np.nonzero(np.triu(distances == 1))
        cone = np.clip(2 - distances, 0, None)
        self.blur = cone / cone.sum(axis=1, keepdims=True)
        self.sink = side // 2 + np.arange(-2, 2)

    def solid(self, design):
        step = np.tanh(self.sharpness * (self.blur @ design - 0.5))
        height = 2 * np.tanh(self.sharpness / 2)
        return 0.5 + step / height, self.sharpness / height * (1 - step * step)

    def warmth(self, design):
        solid, by_blurred = self.solid(design)
        k, i, j = 1e-3 + 0.999 * solid**3, self.first, self.second
        matrix = np.zeros((self.count, self.count))
        matrix[i, j] = matrix[j, i] = -2 * k[i] * k[j] / (k[i] + k[j])
        matrix[np.diag_indices(self.count)] = -matrix.sum(axis=1)
        matrix[self.sink, self.sink] += 2 * k[self.sink]
        u = linalg.solve(matrix, np.full(self.count, 1 / self.count), assume_a="pos")
        by_k = np.zeros(self.count)
        for own, other in ((i, j), (j, i)):
            np.add.at(by_k, own, -2 * (k[other] * (u[i] - u[j]) / (k[i] + k[j])) ** 2)
        by_k[self.sink] -= 2 * u[self.sink] ** 2
        return u.mean(), (by_k * 2.997 * solid**2 * by_blurred) @ self.blur

    def design(self, start, **options):
        volume = optimize.NonlinearConstraint(
            lambda x: self.solid(x)[0].mean(),
            -np.inf,
            0.4,
            lambda x: self.solid(x)[1] @ self.blur / self.count,
        )
        start, box = np.full(self.count, start), optimize.Bounds(0, 1)
        return talweg.minimize(
            self.warmth, start, jac=True, method="mma", bounds=box, constraints=volume, **options
        )
