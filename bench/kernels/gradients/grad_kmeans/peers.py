import jax
import numpy as np

from bench.python_peer import Arguments, Array, Make


def noise(n: int, seed: int) -> Array:
    x = (np.arange(n, dtype=np.uint32) + np.uint32(seed << 28)) * np.uint32(2654435761)
    x = (x ^ x >> 15) * np.uint32(2246822519)
    return (x ^ x >> 13) / 4294967296.0


def inputs(n: int, make: Make) -> Arguments:
    return noise(64 * 16, 1).reshape(64, 16), noise(16 * n, 2).reshape(n, 16)


def objective(centres: Array, points: Array) -> Array:
    nearest = ((centres * centres).sum(1) - 2 * points @ centres.T).argmin(1)
    return ((points - centres[nearest]) ** 2).sum()


def with_jax(centres: Array, points: Array) -> Array:
    return jax.grad(objective)(centres, points)
