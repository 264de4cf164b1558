import numpy as np

from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    return tuple(make([n, 64], s).astype(np.float32) for s in (1, 2, 3))


def with_numpy(q: Array, k: Array, v: Array) -> Array:
    scores = q @ k.T
    e = scores.__array_namespace__().exp(scores - scores.max(axis=1, keepdims=True))
    return (e / e.sum(axis=1, keepdims=True)) @ v


with_jax = with_numpy
