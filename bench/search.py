"""Compare the tuner's tree search with random search, from scratch, at the same number of evaluations.

Each figure is the speed of the best schedule that a search found, over that of the untransformed program.
"""

import argparse
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
STRATEGIES = ["uct", "random"]


def gain(saccade: str, program: str, size: str, flags: list[str]) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        command = [saccade, "tune", str(EXAMPLES / f"{program}.sac"), "--from-scratch", *flags, "--", size]
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
    found = re.search(r"([\d.]+)x the start", done.stdout)
    if done.returncode or not found:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr[-2000:]}")
    return float(found[1])


def main(parser: argparse.ArgumentParser) -> int:
    parser.add_argument("programs", nargs="*", default=["nussinov=500", "symm=300"], metavar="EXAMPLE=SIZE")
    parser.add_argument("--saccade", default="saccade")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--evaluations", type=int, default=30)
    args = parser.parse_args()
    saccade = str(Path(args.saccade).resolve()) if "/" in args.saccade else args.saccade
    seeds = range(1, args.seeds + 1)
    print(f"{'':24}" + "".join(f"{f'seed {seed}':>8}" for seed in seeds) + f"{'median':>8}")
    for case in args.programs:
        program, _, size = case.partition("=")
        gains: dict[str, list[float]] = {strategy: [] for strategy in STRATEGIES}
        # Alternately, so that a drift of the machine's speed falls on both.
        for seed in seeds:
            for strategy in STRATEGIES:
                flags = [f"--strategy={strategy}", f"--seed={seed}", f"--evaluations={args.evaluations}"]
                gains[strategy].append(gain(saccade, program, size, flags))
        for strategy, figures in gains.items():
            cells = "".join(f"{figure:8.2f}" for figure in [*figures, statistics.median(figures)])
            print(f"{case:16}{strategy:8}{cells}", flush=True)
    return 0
