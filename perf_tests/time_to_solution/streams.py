"""Talweg's random numbers as PyTorch tensors, so that both sides have the same problem."""

import ctypes
import itertools
from pathlib import Path

import torch

Layer = tuple[torch.Tensor, torch.Tensor]


class Streams:
    """The draws that the examples make for one --seed."""

    def __init__(self, build: Path, seed: int) -> None:
        self._library = ctypes.CDLL(str(build / "libtalweg.so"))
        self._library.talweg_last_error.restype = ctypes.c_char_p
        self._seed = seed
        self._check(self._library.talweg_initialize())

    def close(self) -> None:
        """Ends Kokkos."""
        self._check(self._library.talweg_finalize())

    def draw(
        self,
        name: str,
        shape: tuple[int, ...],
        dtype: torch.dtype,
        distribution: str = "uniform",
        epoch: int = 0,
    ) -> torch.Tensor:
        """What fill_random gives with derive_seed({seed, epoch}, name)."""
        pair = ctypes.c_int64 * 2
        key = pair()
        self._check(self._library.talweg_derive_seed(pair(self._seed, epoch), name.encode(), key))
        values = torch.empty(shape, dtype=dtype)
        self._check(
            self._library.talweg_fill_random(
                f"distribution={distribution} seed0={key[0]} seed1={key[1]}".encode(),
                {torch.float32: 1, torch.float64: 2}[dtype],
                len(shape),
                (ctypes.c_int64 * len(shape))(*shape),
                ctypes.c_void_p(values.data_ptr()),
            )
        )
        return values

    def network(self, widths: list[int], dtype: torch.dtype, first_gain: float = 1) -> list[Layer]:
        """The first weights and biases of the examples' network."""
        layers = []
        for k, (into, out) in enumerate(itertools.pairwise(widths)):
            distribution = f"glorot_uniform gain={first_gain if k == 0 else 1}"
            weight = self.draw(f"layer{k}", (out, into), dtype, distribution)
            layers.append((weight.requires_grad_(), torch.zeros(out, dtype=dtype).requires_grad_()))
        return layers

    def _check(self, code: int) -> None:
        if code != 0:
            raise RuntimeError(self._library.talweg_last_error().decode())
