from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    """The peers get plain matrices; their result is blocked after the clock stops."""
    return tuple(make([n // 32, n // 32, 32, 32], s).transpose(0, 2, 1, 3).reshape(n, n) for s in (1, 2))


def layout(result: Array) -> Array:
    blocks = len(result) // 32
    return result.reshape(blocks, 32, blocks, 32).transpose(0, 2, 1, 3)


def with_numpy(a: Array, b: Array) -> Array:
    return a @ b


with_jax = with_numpy
