"""Finds, builds and runs the kernels.

A kernel is a folder `kernels/GROUP/NAME`, with `kernel.toml`, a `.sac` file for each way of writing it, and its peers
in `peer.c` and `peers.py`. Each program takes a size and a number of repeats, and prints its best time and a checksum.
"""

import argparse
import contextlib
import os
import re
import shlex
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

BENCH = Path(__file__).resolve().parent
KERNELS = BENCH / "kernels"
PEERS = {"numpy": "NumPy", "numba": "Numba", "jax": "JAX", "c": "C"}
THREAD_VARIABLES = ["SAC_PARALLEL", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"]
# What holds each library to a processor. Left alone, they all take the best that the machine has.
CPU_VARIABLES = {
    "native": {},
    "haswell": {
        "OPENBLAS_CORETYPE": "Haswell",
        "NPY_ENABLE_CPU_FEATURES": "X86_V3",
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": "",
        "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    },
}


@dataclass
class Kernel:
    folder: Path
    size: int
    small: int
    tolerance: float

    @property
    def name(self) -> str:
        return f"{self.folder.parent.name}/{self.folder.name}"


@dataclass
class Result:
    seconds: float
    checksum: float
    peak_bytes: int | None


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("only", nargs="?", default="", help="a regular expression for GROUP/KERNEL/SPELLING")
    parser.add_argument("--compiler", default="saccade build", help="called as: COMPILER -I FOLDER FILE -o PROGRAM")
    parser.add_argument("--cpu", choices=CPU_VARIABLES, default="native", help="for Saccade and for all peers")
    parser.add_argument("--small", action="store_true", help="each kernel's small size, which fits the caches")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--repeats", type=int, help="the best of these counts; by default 3, or 200 with --small")
    parser.add_argument("--timeout", type=float, default=300, help="in seconds, for one build or run")
    parser.add_argument("--work", type=Path, help="a folder that keeps the compiled peers between runs")


def chosen(only: str) -> dict[Path, list[Path]]:
    """The folders of the kernels, with those of their spellings that match."""
    found: dict[Path, list[Path]] = {}
    for source in sorted(KERNELS.glob("*/*/*.sac")):
        if re.search(only, name_of(source)):
            found.setdefault(source.parent, []).append(source)
    if not found:
        raise SystemExit(f"no kernel matches `{only}`")
    return found


def name_of(source: Path) -> str:
    return str(source.relative_to(KERNELS).with_suffix(""))


def read(folder: Path) -> Kernel:
    return Kernel(folder, **tomllib.loads((folder / "kernel.toml").read_text()))


def c_flags(cpu: str) -> list[str]:
    widest = ["-mprefer-vector-width=512"] if os.uname().machine == "x86_64" else []
    return ["-O3", f"-march={cpu}", "-ffast-math", "-fopenmp", *widest]


@dataclass
class Workshop:
    options: argparse.Namespace
    folder: Path

    def build(self, source: Path, *flags: str, name: str = "") -> list[str]:
        program = self.folder / (name or "-".join([*name_of(source).split("/"), *flags]))
        cpu = [] if self.options.cpu == "native" else ["--cpu", self.options.cpu]
        command = [*shlex.split(self.options.compiler), *cpu, *flags, "-I", KERNELS, source, "-o", program]
        subprocess.run(command, check=True, timeout=self.options.timeout)
        return [str(program)]

    def peers(self, kernel: Kernel) -> dict[str, list[str]]:
        commands = {}
        if (source := kernel.folder / "peers.py").exists():
            for peer in re.findall(r"^(?:def )?with_(numpy|numba|jax)\b", source.read_text(), re.M):
                commands[peer] = [sys.executable, "-B", "-m", "bench.python_peer", str(kernel.folder), peer]
        if (source := kernel.folder / "peer.c").exists():
            program = self.folder / f"{kernel.name.replace('/', '-')}-peer"
            inputs = [source, *KERNELS.rglob("*.h")]
            if not program.exists() or program.stat().st_mtime < max(path.stat().st_mtime for path in inputs):
                flags = c_flags(self.options.cpu)
                subprocess.run(["gcc", *flags, "-I", KERNELS, source, "-o", program, "-lm"], check=True)
            # Unbound, its threads may start on one core.
            commands["c"] = ["env", "OMP_PROC_BIND=true", str(program)]
        return commands

    def run(self, command: list[str], kernel: Kernel, threads: int | None = None) -> Result:
        options = self.options
        threads = threads or options.threads
        size, repeats = (kernel.small, 200) if options.small else (kernel.size, 3)
        environment = {key: value for key, value in os.environ.items() if not key.startswith("OPENBLAS_")}
        environment |= dict.fromkeys(THREAD_VARIABLES, str(threads)) | CPU_VARIABLES[options.cpu]
        environment["NUMBA_CACHE_DIR"] = str(self.folder / "numba")
        cores = sorted(os.sched_getaffinity(0))[:threads]
        done = subprocess.run(
            [*command, str(size), str(options.repeats or repeats)],
            cwd=BENCH.parent,
            env=environment,
            capture_output=True,
            text=True,
            timeout=options.timeout,
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
        )
        if done.returncode:
            raise subprocess.SubprocessError(f"exit status {done.returncode}: {done.stderr.strip()[-300:]}")
        printed = dict(line.split() for line in done.stdout.splitlines())
        peak = re.search(r"peak_bytes=(\d+)", done.stderr)
        return Result(float(printed["seconds"]), float(printed["checksum"]), int(peak[1]) if peak else None)


@contextlib.contextmanager
def workshop(options: argparse.Namespace) -> Iterator[Workshop]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.work or Path(scratch)).resolve() / options.cpu
        folder.mkdir(parents=True, exist_ok=True)
        yield Workshop(options, folder)
