import jax
import numpy as np

from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    arrays = make([8, n, n, 256], 1), make([256, 64], 2) - 0.5, make([3, 3, 64, 64], 3) - 0.5, make([64, 256], 4) - 0.5
    return [a.astype(np.float32) for a in arrays]


def normalise(x: Array) -> Array:
    return (x - x.mean((0, 1, 2))) * jax.lax.rsqrt(x.var((0, 1, 2)) + 1e-5)


def with_jax(x: Array, w1: Array, w2: Array, w3: Array) -> Array:
    y = jax.nn.relu(normalise(x @ w1))
    y = jax.lax.conv_general_dilated(y, w2, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
    return jax.nn.relu(normalise(jax.nn.relu(normalise(y)) @ w3) + x)
