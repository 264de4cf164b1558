"""The one command of the benchmarks. Each subcommand is a module, whose `main` adds its options to a parser."""

import argparse
import importlib
import sys

# A module is imported only when it runs, as some need large libraries.
COMMANDS = {
    "compare": ("compare", "time the kernels beside C with OpenMP, NumPy, Numba and JAX"),
    "report": ("report", "turn saved runs of `compare` into the manual's tables and chart"),
    "overheads": ("overheads", "the gain from threads, the cost of checks, and peak memory"),
    "gradients": ("gradients", "gradients beside their objectives and peers, with memory and compile times"),
    "cluster": ("cluster", "programs under --mpi beside threads, their memory and messages, and predicted scaling"),
    "library": ("library.table", "time the library's functions beside NumPy, SciPy and pandas"),
    "python": ("python.calls", "what calling from Python costs, beside a program and beside NumPy"),
    "maths": ("maths", "time the elementary functions beside glibc's libmvec"),
    "compile-times": ("compile_times", "compile times, their growth, and a rebuild after an edit"),
    "editor": ("editor", "how soon the language server answers, on a program of 2,000 lines"),
    "search": ("search", "the tuner's search beside random search"),
    "mutants": ("mutants", "check that the kernels, edited at random, compute the same optimised as at -O0"),
    "limits": ("limits", "the machine's peak arithmetic and memory speed"),
}


def main() -> int:
    listing = "\n".join(f"  {name:15}{summary}" for name, (_, summary) in COMMANDS.items())
    raw = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser("python3 -m bench", epilog=f"commands:\n{listing}", formatter_class=raw)
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="its own --help lists its options")
    command = parser.parse_args(sys.argv[1:2]).command
    del sys.argv[1]
    module = importlib.import_module(f"bench.{COMMANDS[command][0]}")
    return module.main(argparse.ArgumentParser(f"{parser.prog} {command}", None, module.__doc__, formatter_class=raw))


if __name__ == "__main__":
    sys.exit(main())
