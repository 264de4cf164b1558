"""Time the library's functions beside NumPy, SciPy or pandas, at a small and a large size, and compare the results.

Needs `pip install numpy scipy pandas`. A figure is the peer's best time over ours, so above 1 we lead. Exits 0 when the
results agree and the figures reach their limits.
"""

import argparse
import contextlib
import os
import re
import shlex
import statistics
import subprocess
import tempfile
import timeit
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.integrate
import scipy.optimize
import scipy.sparse.linalg
from scipy import special
from scipy.linalg import lapack

from .cases import MODULES, Case, inputs

ROUNDS = 5
# A round repeats its call for about this many seconds.
ROUND_SECONDS = 0.01
ELEMENTS = {"f": ("double", "0.0"), "i": ("int", "0"), "b": ("bool", "false"), "c": ("complex", "Complex::i()")}

PROGRAM = """use Array: all; use ComplexBasics: {{ complex }}; use MTClock: all; use {module}: all;

// Calls with effects stay where they are, and the optimiser cannot see through these.
noinline <T> T[*] unknown(T[*] a) {{ touch(); return a; }}
noinline <T> void keep(bool is_saved, String::string name, T[*] a) {{ if (is_saved) Npy::writeNpy(name, a); }}

{functions}
int main() {{ {calls} return 0; }}
"""

FUNCTION = """noinline void time{number}()
{{
    {declarations}
    {reads}
    best = maxdouble();
    repeats = 1;
    for (pass = 0; pass <= {rounds} + 1; pass++) {{
        s0, ns0 = gettime();
        for (repeat = 0; repeat < repeats; repeat++) {{
            {call}
        }}
        s1, ns1 = gettime();
        best = min(best, timediff(s0, ns0, s1, ns1) / tod(repeats));
        if (pass > 0) repeats = 1 + toi({seconds} / best);
    }}
    StdIO::printf("%.9g\\n", best);
}}
"""


def names_in(expression: str, data: dict[str, Any]) -> list[str]:
    return [name for name in data if re.search(rf"(?<![\w.\"]){name}\b(?![(\"])", expression)]


def arrays_of(name: str, value: Any) -> dict[str, np.ndarray]:
    """A sparse matrix travels as the fields of its struct."""
    if not scipy.sparse.issparse(value):
        return {name: np.asarray(value)}
    fields = [np.array(value.shape), value.indptr, value.indices, value.data]
    return {f"{name}{number}": field for number, field in enumerate(fields)}


def timing_function(number: int, case: Case, data: dict[str, Any]) -> str:
    declarations, reads, steps = [], [], []
    for name in names_in(case.sac, data):
        arrays = arrays_of(name, data[name])
        for part, array in arrays.items():
            element, like = ELEMENTS[array.dtype.kind]
            declarations.append(f"{element}[{','.join('.' * array.ndim)}] {part}_in;")
            reads.append(f'{part}_in = Npy::readNpy("{part}.npy", {like});')
        values = ", ".join(f"unknown({part}_in)" for part in arrays)
        steps.append(f"{name} = {values};" if len(arrays) == 1 else f"{name} = Csr{{{values}}};")
    *statements, expression = case.sac.split("; ")
    results = [f"result{at}" for at in range(case.results)]
    steps += [f"{statement};" for statement in statements] + [f"{', '.join(results)} = {expression};"]
    steps += [f'keep(pass == 0, "{result}_{number}.npy", {result});' for result in results]
    parts = {"declarations": declarations, "reads": reads, "call": steps}
    joined = {key: " ".join(lines) for key, lines in parts.items()}
    return FUNCTION.format(number=number, rounds=ROUNDS, seconds=ROUND_SECONDS, **joined)


def build(module: str, cases: list[Case], data: dict[str, Any], compiler: str, work: Path) -> Path:
    functions = "".join(timing_function(number, case, data) for number, case in enumerate(cases))
    calls = " ".join(f"time{number}();" for number in range(len(cases)))
    source = work / f"time{module}.sac"
    source.write_text(PROGRAM.format(module=module, functions=functions, calls=calls))
    subprocess.run([*shlex.split(compiler), source, "-o", source.with_suffix("")], check=True)
    return source.with_suffix("")


def time_peer(case: Case, names: dict[str, Any]) -> float:
    timer = timeit.Timer(case.python, globals=names)
    repeats = 1 + int(ROUND_SECONDS / timer.timeit(1))
    return min(timer.repeat(ROUNDS, repeats)) / repeats


def agrees(number: int, case: Case, names: dict[str, Any]) -> bool:
    if case.compared is None:
        return True
    theirs = eval(case.python, dict(names))
    for at, expected in enumerate([theirs] if case.results == 1 else theirs):
        ours, wanted = case.compared(np.load(f"result{at}_{number}.npy")), case.compared(expected)
        if ours.shape != wanted.shape or not np.allclose(ours, wanted, case.tolerance, case.tolerance, equal_nan=True):
            return False
    return True


def measure(program: Path, cases: list[Case], data: dict[str, Any]) -> list[tuple[float, float, bool]]:
    """For each case our time, the peer's, and whether the results agree."""
    for name in {name for case in cases for name in names_in(case.sac, data)}:
        for part, array in arrays_of(name, data[name]).items():
            np.save(part, array)
    ours = map(float, subprocess.check_output([program], text=True).split())
    modules = {"np": np, "pd": pd, "scipy": scipy, "special": special, "lapack": lapack}
    names = {**data, **modules, "csr_array": scipy.sparse.csr_array, "fortran_factors": data["factors"].copy("F")}
    with np.errstate(all="ignore"):
        return [(next(ours), time_peer(case, names), agrees(at, case, names)) for at, case in enumerate(cases)]


def main(parser: argparse.ArgumentParser) -> int:
    parser.add_argument("only", nargs="?", default="", help="a regular expression for `Module: call`")
    parser.add_argument("--compiler", default="saccade build", help="run as COMPILER FILE -o PROGRAM")
    parser.add_argument("--work", type=Path, help="keep the programs in this folder")
    parser.add_argument("--build", action="store_true", help="only build the programs")
    parser.add_argument("--built", action="store_true", help="time the programs of an earlier --build")
    parser.add_argument("--each", type=float, default=0.0, help="the least figure that passes")
    parser.add_argument("--mean", type=float, default=0.0, help="the least geometric mean that passes")
    args = parser.parse_args()
    figures: list[list[float]] = [[], []]
    all_agree = True
    # In memory, so that the disk is not timed.
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as scratch:
        work = (args.work or Path(scratch)).resolve()
        folders = [Path(scratch) / size for size in ["small", "large"]]
        for folder in [work, *folders]:
            folder.mkdir(exist_ok=True)
        sizes = [inputs(large, folder) for large, folder in zip([False, True][: 2 - args.build], folders, strict=False)]
        print("| Module | Call | Small: ours, µs | Figure | Large: ours, ms | Figure |\n|---|---|--:|--:|--:|--:|")
        for module, every_case in MODULES.items():
            cases = [case for case in every_case if re.search(args.only, f"{module}: {case.sac}")]
            if not cases:
                continue
            program = work / f"time{module}" if args.built else build(module, cases, sizes[0], args.compiler, work)
            if args.build:
                continue
            rows = [f"| {module} | `{case.sac}` |" for case in cases]
            for data, folder, unit, column in zip(sizes, folders, [1e6, 1e3], figures, strict=True):
                with contextlib.chdir(folder):
                    for at, (ours, theirs, agreed) in enumerate(measure(program, cases, data)):
                        rows[at] += f" {ours * unit:.3g} | {theirs / ours:.2f}{'' if agreed else ' DIFFERS'} |"
                        column.append(theirs / ours)
                        all_agree &= agreed
            print("\n".join(rows), flush=True)
    if args.build:
        return 0
    means = [statistics.geometric_mean(column) for column in figures]
    print(f"| Geometric mean | | | {means[0]:.2f} | | {means[1]:.2f} |")
    return 0 if all_agree and min(map(min, figures)) >= args.each and min(means) >= args.mean else 1
