"""The further kernels that NumPy or JAX does well; C has the others."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

Make = Callable[[list[int], int], np.ndarray]


def inputs(kernel: str, n: int, make: Make) -> tuple[np.ndarray, ...]:
    if kernel == "gram":
        return (make([n, 32], 1),)
    if kernel == "conv_layer":
        return make([8, 32, n, n], 1).astype(np.float32), (make([64, 32, 3, 3], 2) - 0.5).astype(np.float32)
    precision = np.float32 if kernel == "matmul_float" else np.float64
    return make([n, n], 1).astype(precision), make([n, n], 2).astype(precision)


def layout(kernel: str, result: np.ndarray) -> np.ndarray:
    """Every result here is already laid out as the SaC kernel's is."""
    return result


PEERS: dict[str, dict[str, Callable[..., Any]]] = {
    "numpy": {"matmul_float": np.matmul, "gemm_loops": np.matmul, "gram": lambda x: x.T @ x},
    "numba": {},
    "jax": {"conv_layer": jax.jit(lambda x, w: jax.nn.relu(jax.lax.conv(x, w, (1, 1), "VALID")))},
}
