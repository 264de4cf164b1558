"""Edit the kernels at random, and check that each mutant gives the same checksum optimised as at -O0.

A mutant is a near miss of a program that a transformation was made for, so it tests where that one must stop. Exits 0
when none differs, but for the numerically unstable ones, which agree under --strict-float.
"""

import argparse
import math
import os
import random
import re
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import edits, suite

LEAST_TOLERANCE = 1e-7
# An edit can make a loop endless.
PLAIN_SECONDS = 3
SECONDS = 30


def is_valid(saccade: str, source: Path, folders: list[str]) -> bool:
    return subprocess.run([saccade, "check", source, *folders], capture_output=True).returncode == 0


def write_mutant(saccade: str, chance: random.Random, kernel: Path, source: Path, folders: list[str]) -> bool:
    """Edits all that comes before `main`, and says whether that changed."""
    first, word, rest = re.sub("//.*", "", kernel.read_text()).partition("int main")
    code, wanted = first, chance.randint(1, 4)
    for _ in range(10 * wanted):
        edited = edits.edit(chance, code)
        if wanted and edited != code:
            source.write_text(edited + word + rest)
            if is_valid(saccade, source, folders):
                code, wanted = edited, wanted - 1
    source.write_text(code + word + rest)
    return code != first


def outcome(saccade: str, source: Path, flags: list[str], size: int, seconds: float) -> float | str:
    """The checksum, or why there is none."""
    program = source.with_suffix("")
    # Mutants would only crowd the user's cache.
    environment = os.environ | {"SAC_PARALLEL": "3", "XDG_CACHE_HOME": str(source.parent)}
    build = subprocess.run([saccade, "build", source, *flags, "-o", program], capture_output=True, env=environment)
    if build.returncode:
        return "refused"
    try:
        done = subprocess.run([program, str(size), "1"], capture_output=True, timeout=seconds, env=environment)
    except subprocess.TimeoutExpired:
        return "too slow"
    if done.returncode:
        return "error" if done.returncode > 0 else "signal"
    return float(done.stdout.split()[-1])


def trial(options: argparse.Namespace, kernels: list[Path], seed: int) -> str:
    chance = random.Random(seed)
    kernel = chance.choice(kernels)
    settings = suite.read(kernel.parent)
    # A power of two may have to stay one.
    size = settings.small if settings.small.bit_count() == 1 else max(3, int(settings.small * chance.uniform(0.4, 1.2)))
    folders = [f"-I{folder}" for folder in (suite.KERNELS, kernel.parent)]
    flags = ["--verify", *chance.choice([[], ["--tiny-blocks"]])]
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, f"mutant-{seed}.sac")
        if not write_mutant(options.saccade, chance, kernel, source, folders):
            return "unchanged"
        plain = outcome(options.saccade, source, ["-O0", *folders], size, PLAIN_SECONDS)
        if plain in ("refused", "too slow") or (isinstance(plain, float) and not math.isfinite(plain)):
            return "without a result"
        optimised = outcome(options.saccade, source, flags + folders, size, SECONDS)
        if plain == optimised == "error":
            return "failed in both"
        tolerance = max(settings.tolerance, LEAST_TOLERANCE)
        both_end = isinstance(plain, float) and isinstance(optimised, float)
        if both_end and math.isclose(float(plain), float(optimised), rel_tol=tolerance):
            return "agreed"
        exact = [[*own, "--strict-float", *folders] for own in (["-O0"], flags)]
        is_rounding = both_end and len({outcome(options.saccade, source, own, size, SECONDS) for own in exact}) == 1
        saved = options.folder / source.name
        options.folder.mkdir(parents=True, exist_ok=True)
        saved.write_text(source.read_text())
    verdict = "agreed only under --strict-float" if is_rounding else "differed"
    print(f"{saved} {verdict}: {plain} at -O0, {optimised} with {' '.join(flags)}, at size {size}")
    return verdict


def main(parser: argparse.ArgumentParser) -> int:
    parser.add_argument("only", nargs="?", default="", help="a regular expression for GROUP/KERNEL/SPELLING")
    parser.add_argument("--saccade", default="saccade")
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--first", type=int, default=0, help="the seed of the first mutant")
    parser.add_argument("--folder", type=Path, default=Path("target/mutants"), help="for those that differ")
    options = parser.parse_args()
    kernels = [source for sources in suite.chosen(options.only).values() for source in sources]
    seeds = range(options.first, options.first + options.count)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        tally = Counter(pool.map(lambda seed: trial(options, kernels, seed), seeds))
    print(", ".join(f"{count} {verdict}" for verdict, count in tally.most_common()))
    return 1 if tally["differed"] else 0
