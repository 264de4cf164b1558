"""What a module was made from, and how to run the compiler on that."""

import contextlib
import dataclasses
import functools
import importlib.metadata
import re
import subprocess
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path

from ._errors import CompileError, CompileWarning


class Text(str):
    """Shows as it is at a prompt and in a notebook."""

    def __repr__(self) -> str:
        return str(self)


@functools.cache
def compiler() -> Path:
    """The one that was installed with this package, which need not be on the PATH."""
    files = importlib.metadata.files("saccade") or []
    return next(Path(file.locate()) for file in files if file.name == "saccade")


@dataclasses.dataclass(frozen=True)
class Origin:
    source: Path
    flags: tuple[str, ...]
    # Where the compiler runs. Without one, it is a new folder that holds `texts`.
    folder: Path | None = None
    texts: Mapping[str, str] = dataclasses.field(default_factory=dict)
    # A file, or the text of one.
    schedule: Path | str | None = None
    is_profiled: bool = False

    @property
    def name(self) -> str:
        return re.sub(r"\W|^(?=\d)", "_", self.source.stem, flags=re.ASCII)

    @contextlib.contextmanager
    def command(self, *words: str | Path) -> Iterator[tuple[list[str | Path], Path]]:
        """A command line that ends in the source, and the folder to run it in."""
        with tempfile.TemporaryDirectory() as scratch:
            for name, text in self.texts.items():
                Path(scratch, name).write_text(text, encoding="utf-8")
            schedule = self.schedule
            if isinstance(schedule, str):
                schedule = Path(scratch, "tuned.schedule").absolute()
                schedule.write_text(str(self.schedule), encoding="utf-8")
            flags = [*self.flags, *([f"--schedule={schedule}"] if schedule else [])]
            yield [compiler(), *words, *flags, "--", self.source], self.folder or Path(scratch)

    def run(self, *words: str | Path) -> tuple[str, str]:
        """The compiler's output and its warnings."""
        with self.command(*words) as (command, folder):
            run = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
        messages = run.stderr.decode(errors="replace").rstrip()
        if run.returncode != 0:
            raise CompileError(messages or f"the compiler ended with status {run.returncode}")
        return run.stdout.decode(errors="replace"), messages

    def build(self) -> bytes:
        """The contents of the module's file."""
        with tempfile.TemporaryDirectory() as scratch:
            output = Path(scratch, f"{self.name}.abi3.so").absolute()
            _, messages = self.run("build", "--python", *["--profile"] * self.is_profiled, "-o", output)
            if messages:
                warnings.warn(messages, CompileWarning, stacklevel=3)
            return output.read_bytes()

    def explain(self, function: str) -> Text:
        return Text(self.run("explain", f"--function={function}")[0])
