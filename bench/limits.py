"""Measure the machine's peak arithmetic and memory speed, on all cores."""

import argparse
import subprocess
import tempfile

from .suite import BENCH


def main(parser: argparse.ArgumentParser) -> int:
    parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["gcc", "-O2", "-march=native", "-fopenmp", BENCH / "limits.c"], cwd=scratch, check=True)
        return subprocess.run(["./a.out"], cwd=scratch).returncode
