"""Time each gradient beside its objective and its peers, with its peak memory and its compile time.

The objective is the same kernel with a stand-in for `grad`, which only evaluates the function. Compile times are
processor times with an empty cache, the C compiler's included. Prints the table of the manual's page on derivatives.
"""

import argparse
import math
import os
import resource
import statistics
import tempfile
from pathlib import Path
from unittest import mock

from . import suite

STAND_IN = "<T, U> U, T[*] grad(U f(T[*]), T[*] x) { y = f(x); assert(y == y); return (y, x); }"
HEADING = """\
| Kernel | ms | Fastest peer | Peer / ours | JAX / ours | Ours / objective | Peak MB | Compile time / objective's |
|---|--:|---|--:|--:|--:|--:|--:|"""


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed_build(workshop: suite.Workshop, source: Path, name: str) -> tuple[list[str], float]:
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, XDG_CACHE_HOME=cache):
        start = processor_seconds()
        command = workshop.build(source, name=name)
        return command, processor_seconds() - start


def row(workshop: suite.Workshop, kernel: suite.Kernel, source: Path) -> tuple[float, float]:
    """Prints a row, and gives the fastest peer's and JAX's time over ours."""
    name = kernel.folder.name.removeprefix("grad_")
    plain = workshop.folder / f"{name}.sac"
    plain.write_text(source.read_text().replace("use Derivative: all;", STAND_IN))
    gradient_command, gradient_build = timed_build(workshop, source, name)
    objective_command, objective_build = timed_build(workshop, plain, f"{name}-objective")
    ours = workshop.run(["env", "SACCADE_STATS=1", *gradient_command], kernel)
    objective = workshop.run(objective_command, kernel)
    peers = {peer: workshop.run(command, kernel) for peer, command in workshop.peers(kernel).items()}
    fastest = min(peers, key=lambda peer: peers[peer].seconds)
    if not math.isclose(ours.checksum, peers[fastest].checksum, rel_tol=kernel.tolerance):
        raise SystemExit(f"{name} gives {ours.checksum}, not {peers[fastest].checksum}")
    figure, over_jax = peers[fastest].seconds / ours.seconds, peers["jax"].seconds / ours.seconds
    cells = [name, f"{1000 * ours.seconds:.3g}", suite.PEERS[fastest], f"{figure:.2f}", f"{over_jax:.1f}"]
    cells += [f"{ours.seconds / objective.seconds:.1f}", f"{(ours.peak_bytes or 0) / 1e6:.3g}"]
    print(f"| {' | '.join(cells)} | {gradient_build / objective_build:.1f} |", flush=True)
    return figure, over_jax


def main(parser: argparse.ArgumentParser) -> int:
    suite.add_options(parser)
    options = parser.parse_args()
    print(HEADING)
    with suite.workshop(options) as workshop:
        kernels = suite.chosen(f"^gradients/.*(?:{options.only})").items()
        rows = [row(workshop, suite.read(folder), source) for folder, sources in kernels for source in sources]
    figure, over_jax = (statistics.geometric_mean(column) for column in zip(*rows, strict=True))
    print(f"| geometric mean | | | {figure:.2f} | {over_jax:.1f} | | | |")
    return 0
