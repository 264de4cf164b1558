"""Time each kernel beside its peers, in one run, and check that all give the same checksum.

Needs gcc and `pip install numpy scipy numba jax`. The figure is the fastest peer's time over ours, so above 1 we lead.
Exits 0 when every checksum agrees and the figures reach --each and --mean.
"""

import argparse
import contextlib
import json
import math
import statistics
import subprocess
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from . import suite

COLUMNS = [*suite.PEERS, "ours"]
NAME_WIDTH = 42


@dataclass
class Row:
    """One spelling of one kernel. A saved run has one of these on each line, as JSON."""

    name: str
    small: bool
    cpu: str
    seconds: dict[str, float]
    # Why it does not count; empty if it does.
    fault: str

    @property
    def peer(self) -> str:
        return min(self.seconds.keys() - {"ours"}, key=self.seconds.__getitem__)

    @property
    def figure(self) -> float:
        return self.seconds[self.peer] / self.seconds["ours"]

    def __str__(self) -> str:
        cells = (f"{1000 * self.seconds[who]:10.4g}" if who in self.seconds else f"{'-':>10}" for who in COLUMNS)
        verdict = f"  {self.fault}" if self.fault else f"{self.figure:9.2f}"
        return f"{self.name:{NAME_WIDTH}}{''.join(cells)}{verdict}"


def compare(workshop: suite.Workshop, kernel: suite.Kernel, sources: list[Path]) -> Iterator[Row]:
    peers = {peer: workshop.run(command, kernel) for peer, command in workshop.peers(kernel).items()}
    expected = min(peers.values(), key=lambda result: result.seconds).checksum
    for source in sources:
        results, faults = dict(peers), []
        try:
            results["ours"] = workshop.run(workshop.build(source), kernel)
        except (subprocess.SubprocessError, OSError) as error:
            faults.append(f"failed: {error}")
        for who, result in results.items():
            if not math.isclose(result.checksum, expected, rel_tol=kernel.tolerance):
                faults.append(f"{who} gives {result.checksum}, not {expected}")
        seconds = {who: result.seconds for who, result in results.items()}
        yield Row(suite.name_of(source), workshop.options.small, workshop.options.cpu, seconds, "; ".join(faults))


def summary(rows: list[Row]) -> str:
    mean = statistics.geometric_mean(row.figure for row in rows)
    worst = min(rows, key=lambda row: row.figure)
    behind = sum(row.figure < 0.9 for row in rows)
    return f"geometric mean {mean:.2f}, least {worst.figure:.2f} ({worst.name}), {behind} of {len(rows)} below 0.9"


def main(parser: argparse.ArgumentParser) -> int:
    suite.add_options(parser)
    parser.add_argument("--save", type=Path, help="a file to append the rows to, for `report`")
    parser.add_argument("--each", type=float, default=0, help="the least figure that passes")
    parser.add_argument("--mean", type=float, default=0, help="the least geometric mean that passes")
    options = parser.parse_args()
    kernels = suite.chosen(options.only)
    title = f"milliseconds, {options.threads} threads"
    print(f"{title:{NAME_WIDTH}}{''.join(f'{who:>10}' for who in COLUMNS)}   figure")
    rows = []
    with suite.workshop(options) as workshop, contextlib.ExitStack() as files:
        saved = files.enter_context(options.save.open("a")) if options.save else None
        for folder, sources in kernels.items():
            for row in compare(workshop, suite.read(folder), sources):
                rows.append(row)
                print(row, flush=True)
                if saved:
                    print(json.dumps(asdict(row)), file=saved, flush=True)
    if wrong := [row.name for row in rows if row.fault]:
        print(f"wrong or failed: {', '.join(wrong)}")
        return 1
    groups = sorted({row.name.split("/")[0] for row in rows})
    for group in groups if len(groups) > 1 else []:
        print(f"{group}: {summary([row for row in rows if row.name.startswith(f'{group}/')])}")
    print(summary(rows))
    figures = [row.figure for row in rows]
    return 0 if statistics.geometric_mean(figures) >= options.mean and min(figures) >= options.each else 1
