"""Kernels under --mpi on this machine: their speed beside threads, their memory and messages, and a prediction.

MPICC names the MPI. The speed is that of a process on each core, over that of one process with a thread on each.
"""

import argparse
import math
import os
import re
import shlex
import subprocess
from dataclasses import dataclass
from statistics import median

from . import suite
from .compare import NAME_WIDTH

KERNELS = r"/(jacobi_2d|heat_3d|conjugate_gradient|lattice_boltzmann|kmeans|matmul|nbody)/array$|/jacobi_2d/loops$"
JACOBI = "polybench/jacobi_2d/array"
COUNTED_PROCESSES = 4
# The prediction's network, in seconds and in bytes a second, and the side of the square that one process holds.
LATENCY, BANDWIDTH, SIDE = 2e-6, 12.5e9, 4096
PREDICTED_PROCESSES = (4, 16, 64, 256, 1024)


@dataclass
class Step:
    """What one of the inner processes does in an iteration, or in a whole product."""

    work: float
    # The work that is not also another process's.
    useful_work: float
    # The messages that follow each other.
    messages: float
    halo_bytes: float
    broadcast_bytes: float = 0


def stencil(side: float, processes: int) -> Step:
    """A pair of sweeps. The depth is that of `sac_mpi_depth`."""
    rows = side / processes
    depth = next((depth for depth in (24, 12, 6, 4, 2) if depth <= rows / 40), 1)
    return Step((rows + 4 * depth) * side, rows * side, 1 / depth, 4 * 8 * side)


def gradients(side: float, processes: int) -> Step:
    """Two exchanges of halos, and two folds, each with an agreement and a gathering of its chunks' results."""
    work, chunks = side * side / processes, min(side, side * side / 4096, 1 << 14)
    return Step(work, work, 2 + 4 * math.log2(processes), 4 * 8 * side, 2 * 8 * chunks)


def product(side: float, processes: int) -> Step:
    """An agreement and a broadcast for each panel of 256 rows."""
    work = side**3 / processes
    return Step(work, work, side / 256 * 2 * math.log2(processes), 0, 8 * side * side)


# The kernels that stand for each, and how many steps they take.
MODELS = {
    JACOBI: (stencil, 40),
    "applied/conjugate_gradient/array": (gradients, 30),
    "classic/matmul/array": (product, 1),
}


def efficiency(step: Step, seconds_per_work: float) -> float:
    """Nothing overlaps, and a broadcast moves its bytes twice."""
    waiting = step.messages * LATENCY + (step.halo_bytes + 2 * step.broadcast_bytes) / BANDWIDTH
    return step.useful_work * seconds_per_work / (step.work * seconds_per_work + waiting)


def predict(name: str, side: int, seconds: float, processes: int, counted_bytes: int) -> str:
    model, steps = MODELS[name]
    seconds_per_work = seconds / steps / model(side, processes).useful_work
    counted, others = model(side, COUNTED_PROCESSES), 1 - 1 / COUNTED_PROCESSES
    modelled_bytes = steps * (counted.halo_bytes + others * counted.broadcast_bytes)
    figures = (efficiency(model(SIDE * math.sqrt(count), count), seconds_per_work) for count in PREDICTED_PROCESSES)
    columns = "".join(f"{figure:8.2f}" for figure in figures)
    return f"{name:{NAME_WIDTH}}{columns}{modelled_bytes / counted_bytes:26.2f}"


def most(names: str, command: list[str], kernel: suite.Kernel) -> list[int]:
    """The largest of the processes' counts of each name."""
    environment = os.environ | {"SACCADE_STATS": "1", "SAC_PARALLEL": "1"}
    done = subprocess.run(
        [*command, str(kernel.size), "1"], env=environment, capture_output=True, text=True, check=True
    )
    return [max(map(int, re.findall(rf"{count}=(\d+)", done.stderr))) for count in names.split()]


def build_peer(workshop: suite.Workshop) -> list[str]:
    program, mpicc = workshop.folder / "jacobi_mpi", shlex.split(os.environ.get("MPICC", "mpicc"))
    flags = [*suite.c_flags(workshop.options.cpu), "-I", str(suite.KERNELS)]
    subprocess.run([*mpicc, *flags, suite.BENCH / "jacobi_mpi.c", "-o", program, "-lm"], check=True)
    return [str(program)]


def main(parser: argparse.ArgumentParser) -> int:
    suite.add_options(parser)
    parser.add_argument("--launcher", default="mpirun -n", help="called as: LAUNCHER PROCESSES PROGRAM")
    parser.add_argument("--rounds", type=int, default=5, help="the ways alternate, and the median ratio counts")
    options = parser.parse_args()
    launcher, predictions = shlex.split(options.launcher), []
    on_all_cores = [*launcher, str(options.threads), "env", "SAC_PARALLEL=1"]
    print(f"{'':{NAME_WIDTH}}{'speed':>8}{'beside C':>10}{f'peak of {COUNTED_PROCESSES} / of 1':>18}{'MB sent':>10}")
    with suite.workshop(options) as workshop:
        for folder, sources in suite.chosen(options.only or KERNELS).items():
            kernel = suite.read(folder)
            for source in sources:
                name, plain, cut = suite.name_of(source), workshop.build(source), workshop.build(source, "--mpi")
                ways = [[*on_all_cores, *cut], plain]
                if name == JACOBI:
                    ways.append([*on_all_cores, *build_peer(workshop)])
                rounds = [[workshop.run(way, kernel) for way in ways] for _ in range(options.rounds)]
                if not all(
                    math.isclose(run.checksum, rounds[0][0].checksum, rel_tol=kernel.tolerance) for run in rounds[0]
                ):
                    raise SystemExit(f"the checksums of {name} differ")
                speed, *peer = (
                    median(runs[way].seconds / runs[0].seconds for runs in rounds) for way in range(1, len(ways))
                )
                [alone] = most("peak_bytes", plain, kernel)
                peak, sent = most("peak_bytes bytes_sent", [*launcher, str(COUNTED_PROCESSES), *cut], kernel)
                beside = f"{peer[0]:.2f}" if peer else ""
                print(f"{name:{NAME_WIDTH}}{speed:8.2f}{beside:>10}{peak / alone:18.2f}{sent / 1e6:10.1f}", flush=True)
                if name in MODELS:
                    seconds = median(runs[0].seconds for runs in rounds)
                    predictions.append(predict(name, kernel.size, seconds, options.threads, sent))
    if predictions:
        counts = "".join(f"{count:8}" for count in PREDICTED_PROCESSES)
        print(
            f"\n{'predicted efficiency':{NAME_WIDTH}}{counts}{'modelled / counted bytes':>26}", *predictions, sep="\n"
        )
    return 0
