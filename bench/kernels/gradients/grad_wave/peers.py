import jax
import jax.numpy as jnp

from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    return 0.2 + 0.1 * make([n, n], 1), make([n, n], 2), make([n, n], 3)


def objective(stiffness: Array, start: Array, seen: Array) -> Array:
    def step(state: Arguments, _: None) -> Arguments:
        before, u = state
        bend = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
        return (u, 2 * u - before + stiffness * jnp.pad(bend, 1)), None

    (_, u), _ = jax.lax.scan(step, (start, start), length=200)
    return 0.5 * ((u - seen) ** 2).sum()


def with_jax(stiffness: Array, start: Array, seen: Array) -> Array:
    return jax.grad(objective)(stiffness, start, seen)
