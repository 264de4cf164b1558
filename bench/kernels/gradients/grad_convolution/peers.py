import jax
import jax.numpy as jnp
import numpy as np

from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    return (
        [
            a.astype(np.float32)
            for a in (0.1 * make([n, 28, 28, 16], 1), 10 * make([3, 3, 16, 32], 2) - 5, make([32], 3) - 0.5)
        ],
    )


def objective(layer: Arguments) -> Array:
    images, weights, bias = layer
    y = jax.lax.conv_general_dilated(images, weights, (1, 1), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC"))
    return 0.5 * (jax.nn.relu(y + bias) ** 2).sum()


def with_jax(layer: Arguments) -> Array:
    return jnp.concatenate([g.ravel() for g in jax.grad(objective)(layer)])
