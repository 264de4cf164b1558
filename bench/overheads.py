"""For each kernel: what all threads gain over one, what the checks cost, and the most memory that its arrays take."""

import argparse
from statistics import geometric_mean, median

from . import suite
from .compare import NAME_WIDTH


def main(parser: argparse.ArgumentParser) -> int:
    suite.add_options(parser)
    parser.add_argument("--rounds", type=int, default=5, help="the ways alternate, and the median of each counts")
    options = parser.parse_args()
    gains, costs = [], []
    print(f"{'':{NAME_WIDTH}}{f'{options.threads} threads / 1':>16}{'checked / not':>16}{'peak MB':>10}")
    with suite.workshop(options) as workshop:
        for folder, sources in suite.chosen(options.only).items():
            kernel = suite.read(folder)
            for source in sources:
                checked, unchecked = workshop.build(source), workshop.build(source, "--unchecked")
                ways = [(checked, options.threads), (checked, 1), (unchecked, options.threads)]
                rounds = [[workshop.run(way, kernel, threads) for way, threads in ways] for _ in range(options.rounds)]
                usual, alone, bare = (median(run.seconds for run in runs) for runs in zip(*rounds, strict=True))
                gains.append(alone / usual)
                costs.append(usual / bare)
                peak = workshop.run(["env", "SACCADE_STATS=1", *checked], kernel).peak_bytes or 0
                name = suite.name_of(source)
                print(f"{name:{NAME_WIDTH}}{gains[-1]:16.2f}{costs[-1]:16.3f}{peak / 1e6:10.0f}", flush=True)
    print(f"{'geometric mean':{NAME_WIDTH}}{geometric_mean(gains):16.2f}{geometric_mean(costs):16.3f}")
    return 0
