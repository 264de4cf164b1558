"""Measure compile times, from a cold cache unless said otherwise, as ratios within one run.

programs FOLDER...   each case's time over the yardstick: gcc -O3 on bench/yardstick.c
growth               generated programs, each at two sizes a factor of ten apart
edit                 a large program again, after an edit to one function
"""

import argparse
import os
import re
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

YARDSTICK = Path(__file__).resolve().parent / "yardstick.c"
HEAD = "use Array: all;\nuse StdIO: all;\nuse CommandLine: all;\n"
START = "int main() {\nx = tod(iota(String::toi(argv(1))));\n"
END = '\nprintf("%g\\n", sum(x));\nreturn 0;\n}\n'
SHAPES: dict[str, tuple[int, Callable[[int], str]]] = {
    "chained statements": (100, lambda n: START + "\n".join(f"x = x * 0.5 + {i}.0;" for i in range(n)) + END),
    "chained stencils": (20, lambda n: START + "x = 0.5 * (rotate([1], x) + rotate([-1], x));\n" * n + END),
    "chained slices": (20, lambda n: START + "x = reverse(drop([1], drop([-1], x)));\n" * n + END),
    "doubling calls": (
        6,
        lambda n: (
            "inline double[.] f0(double[.] x) { return x * x; }\n"
            + "".join(f"inline double[.] f{i + 1}(double[.] x) {{ return f{i}(f{i}(x)); }}\n" for i in range(n))
            + START
            + f"x = f{n}(x);"
            + END
        ),
    ),
    "long scalar body": (
        150,
        lambda n: (
            START
            + "x = with { (. <= [i] <= .) { a = x[i]; b = 1.0;\n"
            + "".join(f"a = a * 0.5 + b * {i}.5; b = b > a ? a : b + 1.0;\n" for i in range(n))
            + "} : a + b; } : modarray(x);"
            + END
        ),
    ),
    "wide struct": (
        15,
        lambda n: (
            "struct S { "
            + "".join(f"double f{i}; " for i in range(n))
            + "};\n"
            + START
            + "n = shape(x)[0]; s = genarray([n], S{});\nfor (t = 0; t < n; t++) {\n"
            + "".join(f"s[t].f{i} = s[(t + 1) % n].f{(i + 1) % n} + x[t];\n" for i in range(n))
            + "}\nx = s.f0;"
            + END
        ),
    ),
    "large literal": (20000, lambda n: START + f"x = x ++ [{', '.join(f'{i * 7 % 1009}.5' for i in range(n))}];" + END),
}


def seconds(command: list[str | Path], cwd: Path, cache: Path | None = None) -> float:
    with tempfile.TemporaryDirectory() as empty:
        env = {**os.environ, "XDG_CACHE_HOME": str(cache or empty)}
        start = time.perf_counter()
        subprocess.run(command, cwd=cwd, check=True, capture_output=True, timeout=300, env=env)
        return time.perf_counter() - start


def build(compiler: str, source: Path, scratch: Path) -> float:
    flags = re.search(r"^// flags:(.*)", source.read_text(errors="replace"), re.M)
    words = [*shlex.split(compiler), *shlex.split(flags[1] if flags else "")]
    return seconds([*words, source.name, "-o", scratch / "program"], source.parent)


def measure_yardstick(scratch: Path) -> float:
    gcc: list[str | Path] = ["gcc", "-O3", "-march=native", "-ffast-math", "-fopenmp", YARDSTICK, "-lm"]
    return statistics.median(seconds(gcc, scratch) for _ in range(5))


def programs(args: argparse.Namespace, scratch: Path) -> bool:
    yardstick = measure_yardstick(scratch)
    sources = [out.with_suffix(".sac").resolve() for folder in args.folders for out in sorted(folder.glob("*.out"))]
    ratios = {source.stem: build(args.compiler, source, scratch) / yardstick for source in sources}
    for name, ratio in ratios.items():
        print(f"{name:32}{ratio:7.2f}")
    median, worst = statistics.median(ratios.values()), max(ratios.values())
    print(f"yardstick {yardstick:.2f} s; median {median:.2f} yardsticks, worst {worst:.2f}")
    return median <= args.median and worst <= args.worst


def growth(args: argparse.Namespace, scratch: Path) -> bool:
    worst = 0.0
    for name, (size, body) in SHAPES.items():
        times = []
        for n in (size, 10 * size):
            (scratch / "grown.sac").write_text(HEAD + body(n))
            times.append(build(args.compiler, scratch / "grown.sac", scratch))
        worst = max(worst, times[1] / times[0])
        print(f"{name:24}{times[0]:7.2f} s at {size}, {times[1]:7.2f} s at {10 * size}", flush=True)
    print(f"ten times the program takes at most {worst:.1f} times as long")
    return worst <= args.growth


def edit(args: argparse.Namespace, scratch: Path) -> bool:
    """Builds a program of 100 functions, then again with the same cache after a line is added to one near the top."""

    def function(i: int, extra: str) -> str:
        return (
            f"noinline double[n] f{i}(double[n] x) {{\ny = {i}.5 * (rotate([1], x) + rotate([-1], x));\n{extra}"
            "y = y - sum(y) / tod(n);\nreturn where(y > x, y * 0.5, x / maxval(abs(y)));\n}\n"
        )

    times = []
    for extra in ["", "y = y * y + 1.0;\n"]:
        functions = "".join(function(i, extra if i == 3 else "") for i in range(100))
        (scratch / "edited.sac").write_text(
            HEAD + functions + START + "".join(f"x = f{i}(x);\n" for i in range(100)) + END
        )
        times.append(seconds([*shlex.split(args.compiler), "edited.sac", "-o", "program"], scratch, scratch / "cache"))
    ratio = times[1] / measure_yardstick(scratch)
    print(f"{times[0]:.2f} s at first, {times[1]:.2f} s after the edit, which is {ratio:.2f} yardsticks")
    return ratio <= args.edit


def main(parser: argparse.ArgumentParser) -> int:
    parser.add_argument("mode", choices=["programs", "growth", "edit"])
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--compiler", default="saccade build")
    parser.add_argument("--median", type=float, default=2)
    parser.add_argument("--worst", type=float, default=5)
    parser.add_argument("--growth", type=float, default=12)
    parser.add_argument("--edit", type=float, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            return 0 if {"programs": programs, "growth": growth, "edit": edit}[args.mode](args, Path(scratch)) else 1
        except (subprocess.SubprocessError, OSError) as error:
            print(f"did not compile: {error}")
            return 1
