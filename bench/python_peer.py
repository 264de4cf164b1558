"""Times one of a kernel's peers in Python, in a process of its own. Arguments: FOLDER PEER SIZE REPEATS.

The folder's `peers.py` has `inputs(size, make)`, and any of `with_numpy`, `with_numba` and `with_jax`. It may have
`layout`, which arranges a result as the SaC kernel's is, after the clock has stopped.
"""

import importlib
import math
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

# Of NumPy or of JAX: several peers take either.
Array: TypeAlias = Any
Arguments: TypeAlias = Sequence[Array]
Make: TypeAlias = Callable[[list[int], int], Array]


def make(shape: list[int], seed: int) -> Array:
    """`input` of harness.h."""
    i = np.arange(math.prod(shape))
    return ((i % 1009 * 7919 + i // 1009 * 31 + seed * 101) % 1009 / 1009.0).reshape(shape)


def main(folder: str, peer: str, size: str, repeats: str) -> None:
    sys.path.insert(0, folder)
    peers = importlib.import_module("peers")
    function, arguments = getattr(peers, f"with_{peer}"), peers.inputs(int(size), make)
    finish: Callable[[Array], Array] = np.asarray
    if peer == "jax":
        import jax

        jax.config.update("jax_enable_x64", True)
        function, finish = jax.jit(function), jax.block_until_ready
        arguments = finish(jax.device_put(arguments))
    times = []
    for _ in range(int(repeats) + (peer != "numpy")):  # the first call compiles, and is never the best
        start = time.perf_counter()
        result = finish(function(*arguments))
        times.append(time.perf_counter() - start)
    flat = getattr(peers, "layout", np.asarray)(np.asarray(result, dtype=np.float64)).ravel()
    print(f"seconds {min(times):.9f}\nchecksum {(flat * (1 + np.arange(flat.size) % 7)).sum():.12e}")


if __name__ == "__main__":
    main(*sys.argv[1:])
