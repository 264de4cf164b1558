import jax
import numpy as np

from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    return make([8, 32, n, n], 1).astype(np.float32), (make([64, 32, 3, 3], 2) - 0.5).astype(np.float32)


def with_jax(x: Array, w: Array) -> Array:
    return jax.nn.relu(jax.lax.conv(x, w, (1, 1), "VALID"))
