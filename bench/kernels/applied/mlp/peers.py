from types import ModuleType

import numpy as np

from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    weights = [(make([n, width], seed) - 0.5) * 0.1 for seed, width in [(2, n), (3, n), (4, n // 2)]]
    biases = [make([n], 5), make([n], 6), make([n // 2], 7)]
    return [a.astype(np.float32) for a in [make([n // 14, n], 1), *weights, *biases]]


def network(xp: ModuleType, x: Array, w1: Array, w2: Array, w3: Array, b1: Array, b2: Array, b3: Array) -> Array:
    y = xp.maximum(xp.maximum(x @ w1 + b1, 0) @ w2 + b2, 0) @ w3 + b3
    e = xp.exp(y - y.max(1)[:, None])
    return e / e.sum(1)[:, None]


def with_numpy(*arguments: Array) -> Array:
    return network(np, *arguments)


def with_jax(*arguments: Array) -> Array:
    import jax.numpy as jnp

    return network(jnp, *arguments)
