"""The problems of pinn_poisson, pinn_burgers and classify_idx, in PyTorch."""

import gzip
import math
from pathlib import Path

import torch
from torch.nn import functional

from streams import Streams


def exact_solution(points: torch.Tensor) -> torch.Tensor:
    """sin(πx)·sin(πy)."""
    return torch.sin(math.pi * points).prod(dim=1)


class Poisson:
    """With one hidden layer, Δu = Σⱼ vⱼ·|wⱼ|²·σ″(zⱼ). That is the fastest form that we found for
    PyTorch: it needs neither nested autograd nor the example's four streams."""

    column = "rms_error"

    def __init__(self, streams: Streams) -> None:
        self.layers = streams.network([2, 64, 1], torch.float64)
        self._inside = streams.draw("interior", (900, 2), torch.float64)
        self._source = 2 * math.pi**2 * exact_solution(self._inside)
        which, along = streams.draw("boundary", (120, 2), torch.float64).T
        side = (4 * which).long()
        pairs = torch.stack([(side % 2).double(), along], dim=1)
        self._boundary = torch.where((side < 2)[:, None], pairs, pairs.flip(1))
        self._test = streams.draw("test", (9000, 2), torch.float64)

    def _values(self, points: torch.Tensor) -> torch.Tensor:
        hidden = torch.tanh(functional.linear(points, *self.layers[0]))
        return functional.linear(hidden, *self.layers[1])[:, 0]

    def loss(self, step: int) -> torch.Tensor:
        """The same at every step."""
        (w, b), (v, _) = self.layers
        a = torch.tanh(functional.linear(self._inside, w, b))
        residual = torch.addmv(self._source, a**3 - a, 2 * v[0] * (w * w).sum(dim=1))
        return (residual.square().mean() + self._values(self._boundary).square().mean()) / 2

    def measure(self) -> float:
        """The RMS error."""
        return float((self._values(self._test) - exact_solution(self._test)).square().mean().sqrt())


class Burgers:
    """The derivatives go forward beside the values, as in the example. That is quicker than nested
    autograd."""

    column = "rms_error"
    viscosity = 0.01 / math.pi

    def __init__(self, streams: Streams) -> None:
        self.layers = streams.network([2, 56, 56, 56, 56, 1], torch.float32, first_gain=10)
        self._streams = streams
        self._grid = torch.cartesian_prod(torch.linspace(-1, 1, 256), torch.arange(1, 26) / 25)
        x, t = self._grid.double().T[:, :, None]
        z = torch.linspace(-12, 12, 241)
        angle = math.pi * (x - 2 * (self.viscosity * t).sqrt() * z)
        weight = torch.exp(-angle.cos() / (2 * math.pi * self.viscosity) - z * z)
        self._exact = -(angle.sin() * weight).sum(1) / weight.sum(1)

    def loss(self, step: int) -> torch.Tensor:
        """On the example's points for that step."""
        strip, t = self._streams.draw("points", (1024, 2), torch.float32, epoch=step).T
        even = 2 * (torch.arange(1024) + strip) / 1024 - 1
        x = even * (2 + even * even) / 3
        weight, bias = self.layers[0]
        z = functional.linear(torch.stack([x, t], dim=1), weight, bias)
        z_x, z_t, z_xx = weight[:, 0], weight[:, 1], torch.zeros(())
        for weight, bias in self.layers[1:]:
            a = torch.tanh(z)
            slope = 1 - a * a
            a_x = slope * z_x
            a_xx = torch.addcmul(slope * z_xx, a * a_x, z_x, value=-2)
            z = functional.linear(a, weight, bias)
            z_x, z_t, z_xx = (functional.linear(s, weight) for s in (a_x, slope * z_t, a_xx))
        v, v_x, v_t, v_xx = (stream[:, 0] for stream in (z, z_x, z_t, z_xx))
        wall, sine = 1 - x * x, torch.sin(math.pi * x)
        u = t * wall * v - sine
        u_x = t * (wall * v_x - 2 * x * v) - math.pi * torch.cos(math.pi * x)
        u_xx = t * (wall * v_xx - 4 * x * v_x - 2 * v) + math.pi**2 * sine
        return (wall * (v + t * v_t) + u * u_x - self.viscosity * u_xx).square().mean() / 2

    def measure(self) -> float:
        """The RMS error."""
        a = self._grid
        for layer in self.layers[:-1]:
            a = torch.tanh(functional.linear(a, *layer))
        x, t = self._grid.T
        u = t * (1 - x * x) * functional.linear(a, *self.layers[-1])[:, 0] - torch.sin(math.pi * x)
        return float((u - self._exact).square().mean().sqrt())


def read_idx(path: Path, header: int) -> torch.Tensor:
    """The bytes of an IDX file, gzipped or plain, after its header."""
    data = path.read_bytes() if path.exists() else gzip.decompress(Path(f"{path}.gz").read_bytes())
    return torch.frombuffer(bytearray(data), dtype=torch.uint8, offset=header)


def read_images(folder: Path, prefix: str) -> tuple[torch.Tensor, torch.Tensor]:
    """Pixels in [0, 1], and labels."""
    pixels = read_idx(folder / f"{prefix}-images-idx3-ubyte", 16).view(-1, 784)
    return pixels / 255, read_idx(folder / f"{prefix}-labels-idx1-ubyte", 8).long()


class Classifier:
    """Takes batches of 128 in the example's order, or else all the images at every step."""

    column = "test_accuracy"

    def __init__(self, streams: Streams, folder: Path, whole: bool) -> None:
        self.layers = streams.network([784, 256, 128, 100, 10], torch.float32)
        self._streams, self._whole = streams, whole
        self._training, self._test = read_images(folder, "train"), read_images(folder, "t10k")
        self._batches: tuple[torch.Tensor, ...] = ()

    def _scores(self, x: torch.Tensor) -> torch.Tensor:
        for layer in self.layers[:-1]:
            x = functional.linear(x, *layer).relu_()
        return functional.linear(x, *self.layers[-1])

    def loss(self, step: int) -> torch.Tensor:
        """The mean cross-entropy of the batch that follows `step` steps."""
        images, labels = self._training
        if not self._whole:
            epoch, batch = divmod(step, math.ceil(len(labels) / 128))
            if batch == 0:
                keys = self._streams.draw("shuffle", (len(labels),), torch.float64, epoch=epoch + 1)
                self._batches = keys.argsort(stable=True).split(128)
            images, labels = (x.index_select(0, self._batches[batch]) for x in self._training)
        return functional.cross_entropy(self._scores(images), labels)

    def measure(self) -> float:
        """The share of the test images that it gets right."""
        images, labels = self._test
        return float((self._scores(images).argmax(dim=1) == labels).double().mean())
