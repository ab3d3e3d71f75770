"""The types of arrays."""

from typing import Any, Protocol

import numpy as np
import numpy.typing as npt

Reals = npt.NDArray[np.floating[Any]]


class Array(Protocol):
    """An array of NumPy, of PyTorch, or of any other library that has DLPack."""

    def __dlpack__(self) -> object: ...
