import jax
import jax.numpy as jnp

from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    return make([64], 1) - 0.5, 2 * make([n], 2) - 1, make([n], 3)


def objective(c: Array, x: Array, y: Array) -> Array:
    """Blocks of samples are recomputed, or every partial sum of every sample would be stored."""

    @jax.checkpoint
    def block(samples: Arguments) -> Array:
        return 0.5 * ((jnp.polyval(c[::-1], samples[0], unroll=len(c)) - samples[1]) ** 2).sum()

    return jax.lax.map(block, (x.reshape(-1, 1000), y.reshape(-1, 1000))).sum()


def with_jax(c: Array, x: Array, y: Array) -> Array:
    return jax.grad(objective)(c, x, y)
