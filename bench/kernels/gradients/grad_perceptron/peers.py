import jax
import jax.numpy as jnp
import numpy as np

from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    network = (make([n, n], 1) - 0.5) * 0.1, make([n], 2), (make([n, n // 4], 3) - 0.4) * 0.1, make([n // 4], 4)
    return jax.tree.map(np.float32, (network, make([n // 2, n], 5), make([n // 2, n // 4], 6)))


def objective(network: Arguments, x: Array, wanted: Array) -> Array:
    w1, b1, w2, b2 = network
    return 0.5 * ((jnp.tanh(x @ w1 + b1) @ w2 + b2 - wanted) ** 2).sum() / len(x)


def with_jax(network: Arguments, x: Array, wanted: Array) -> Array:
    return jnp.concatenate([g.ravel() for g in jax.grad(objective)(network, x, wanted)])


def with_numpy(network: Arguments, x: Array, wanted: Array) -> Array:
    w1, b1, w2, b2 = network
    hidden = np.tanh(x @ w1 + b1)
    outer = (hidden @ w2 + b2 - wanted) / len(x)
    inner = (outer @ w2.T) * (1 - hidden * hidden)
    return np.concatenate([(x.T @ inner).ravel(), inner.sum(0), (hidden.T @ outer).ravel(), outer.sum(0)])
