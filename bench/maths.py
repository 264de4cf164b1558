"""Time the elementary functions beside glibc's libmvec, which C calls under -ffast-math. Needs x86-64 and glibc 2.35.

Each figure is libmvec's time over ours, on one core, so above 1 we lead.
"""

import argparse
import subprocess
import tempfile
from statistics import geometric_mean

from .suite import BENCH, CPU_VARIABLES

RUNTIME = BENCH.parent / "runtime"


def vector_bits(cpu: str) -> int:
    macros = subprocess.check_output(["gcc", f"-march={cpu}", "-dM", "-E", "-"], input="", text=True)
    return 512 if "__AVX512F__" in macros else 256 if "__AVX2__" in macros else 128


def measure(cpu: str, bits: int) -> dict[str, tuple[float, float]]:
    """The nanoseconds for an element, ours and libmvec's, by the function's name."""
    flags = ["-O2", f"-march={cpu}", "-fno-math-errno", "-ffp-contract=off"]
    flags += [f"-DBITS={bits}", f"-DLANES={vector_bits(cpu) // bits}", f"-I{RUNTIME}/include"]
    with tempfile.TemporaryDirectory() as scratch:
        command = ["gcc", *flags, f"-I{RUNTIME}/tests/vector", str(BENCH / "maths.c"), "-lmvec", "-lm"]
        subprocess.run(command, cwd=scratch, check=True)
        lines = subprocess.check_output(["./a.out"], cwd=scratch, text=True).splitlines()
    return {name: (float(ours), float(theirs)) for name, ours, theirs in map(str.split, lines)}


def main(parser: argparse.ArgumentParser) -> int:
    parser.add_argument("--cpu", choices=CPU_VARIABLES, default="native")
    cpu = parser.parse_args().cpu
    columns = [measure(cpu, 64), measure(cpu, 32)]
    print(f"{'':16}{'double, ns':>12}{'figure':>8}{'float, ns':>12}{'figure':>8}")
    for name in columns[0]:
        times = [column[name] for column in columns]
        print(f"{name:16}" + "".join(f"{ours:12.3f}{theirs / ours:8.2f}" for ours, theirs in times))
    means = [geometric_mean(theirs / ours for ours, theirs in column.values()) for column in columns]
    print(f"{'geometric mean':16}" + "".join(f"{mean:20.2f}" for mean in means))
    return 0
