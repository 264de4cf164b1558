import jax

from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    return make([4], 1) + 0.5, make([n, 2], 2) + 0.5, make([n, 2], 3)


def objective(r: Array, starts: Array, seen: Array, h: float = 0.02) -> Array:
    def slope(x: Array, y: Array) -> Arguments:
        return x * (r[0] - r[1] * y), y * (r[2] * x - r[3])

    @jax.checkpoint
    def step(state: Arguments, _: None) -> Arguments:
        x, y = state
        a1, b1 = slope(x, y)
        a2, b2 = slope(x + h / 2 * a1, y + h / 2 * b1)
        a3, b3 = slope(x + h / 2 * a2, y + h / 2 * b2)
        a4, b4 = slope(x + h * a3, y + h * b3)
        return (x + h / 6 * (a1 + 2 * (a2 + a3) + a4), y + h / 6 * (b1 + 2 * (b2 + b3) + b4)), None

    (x, y), _ = jax.lax.scan(step, (starts[:, 0], starts[:, 1]), length=200)
    return 0.5 * ((x - seen[:, 0]) ** 2 + (y - seen[:, 1]) ** 2).sum()


def with_jax(r: Array, starts: Array, seen: Array) -> Array:
    return jax.grad(objective)(r, starts, seen)
