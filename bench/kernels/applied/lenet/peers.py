import jax
import numpy as np

from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    arrays = (
        make([n, 28, 28, 1], 1),
        make([5, 5, 1, 6], 2) - 0.5,
        make([6], 3),
        make([5, 5, 6, 16], 4) - 0.5,
        make([16], 5),
    )
    return [a.astype(np.float32) for a in arrays]


def layer(x: Array, weights: Array, bias: Array) -> Array:
    y = jax.lax.conv_general_dilated(x, weights, (1, 1), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC"))
    return jax.lax.reduce_window(jax.nn.relu(y + bias), -np.inf, jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")


def with_jax(x: Array, w1: Array, b1: Array, w2: Array, b2: Array) -> Array:
    return layer(layer(x, w1, b1), w2, b2)
