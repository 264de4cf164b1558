import jax
import numpy as np

from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    return (10 * make([n], 1),)


def objective(x: Array) -> Array:
    return jax.nn.logsumexp(x)


def with_jax(x: Array) -> Array:
    return jax.grad(objective)(x)


def with_numpy(x: Array) -> Array:
    g = x - x.max()
    np.exp(g, out=g)
    g *= 1 / g.sum()
    return g
