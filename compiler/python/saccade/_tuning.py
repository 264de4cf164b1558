"""Runs `saccade tune` on one call of a function."""

import dataclasses
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ._compiler import AnyPath
from ._errors import CompileError
from ._modules import chosen_threads, import_code


def tune(
    function: Any,
    *arguments: Any,
    budget: float = 60,
    output: AnyPath | None = None,
    flags: Sequence[str] = (),
    quiet: bool = False,
) -> Any:
    """Search for a schedule that makes `function(*arguments)` faster, and give the function as compiled under it.

    The search takes about `budget` seconds. The schedule is the result's attribute `schedule`, and is also written to
    `output`, for `load(..., schedule=output)`. `flags` are further flags of `saccade tune`.
    """
    origin = getattr(getattr(function, "_library", None), "origin", None)
    if origin is None:
        raise TypeError("`tune` takes a function of a module from `load` or `compile`")
    number, inputs, _ = function._choose(arguments, {})
    origin = dataclasses.replace(origin, is_profiled=False)
    with tempfile.TemporaryDirectory() as scratch:
        call, found = Path(scratch, "call").absolute(), Path(output or Path(scratch, "schedule")).absolute()
        call.write_bytes(pickle.dumps((origin.name, function.__name__, number, tuple(inputs), chosen_threads())))
        words = ["tune", "--python", f"--budget={round(budget * 1000)}ms", r"--objective=^seconds (\S+)", f"-o{found}"]
        if "float" in function._instances[number]["declaration"] and not any("--tolerance" in flag for flag in flags):
            words.append("--tolerance=1e-3")
        with origin.command(*words, *flags) as (command, folder):
            trial = [sys.executable, "-P", Path(__file__).with_name("_trial.py")]
            # As an argument, the file would be copied for each run.
            _relay([*command, *trial], folder, os.environ | {"SACCADE_CALL": str(call)}, quiet)
        schedule = found.read_text(encoding="utf-8")
    origin = dataclasses.replace(origin, schedule=schedule)
    tuned = getattr(import_code(origin, origin.build()), function.__name__)
    tuned.schedule = schedule
    return tuned


def _relay(command: list[Any], folder: Path, environment: dict[str, str], quiet: bool) -> None:
    """A notebook shows only what Python itself writes."""
    lines = []
    streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=folder, env=environment, errors="replace", **streams) as search:
        assert search.stdout
        try:
            for line in search.stdout:
                lines.append(line)
                if not quiet:
                    print(line, end="", file=sys.stderr, flush=True)
        except KeyboardInterrupt:
            # It then writes the best schedule so far.
            search.terminate()
            lines.append(search.stdout.read())
    if search.returncode != 0:
        raise CompileError("".join(lines[-40:]).rstrip())
