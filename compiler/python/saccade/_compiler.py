"""Runs `saccade build --python`, and imports the module that it makes."""

import functools
import hashlib
import importlib.metadata
import importlib.util
import os
import re
import subprocess
import sysconfig
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import TypedDict, Unpack

AnyPath = str | os.PathLike[str]


class CompileError(Exception):
    """The source cannot be compiled. The message is the compiler's."""


class CompileWarning(UserWarning):
    """The compiler's warnings about a source."""


class RunError(RuntimeError):
    """A check failed in SaC code. The message starts with its file, line and column."""


RunError.__module__ = CompileError.__module__ = CompileWarning.__module__ = "saccade"


class Options(TypedDict, total=False):
    """The compiler's `-D`, `-I`, `--unchecked` and `--strict-float`."""

    defines: Mapping[str, str | int | float]
    include: Sequence[AnyPath]
    unchecked: bool
    strict_float: bool


# A module can never be unloaded, so the same code is loaded only once.
_loaded: dict[bytes, ModuleType] = {}


def load(path: AnyPath, **options: Unpack[Options]) -> ModuleType:
    """Compile a SaC file, and give a module of its functions. Call it again to see the file's changes."""
    return _build(Path(path), _flags(options), folder=None)


def compile(text: str, *, name: str = "text", **options: Unpack[Options]) -> ModuleType:
    """Compile SaC source, and give a module of its functions. Messages call the source `name`.sac.

    Other modules and included files are looked for in the current folder, and then in `include`.
    """
    if not name.isidentifier():
        raise ValueError(f"the name must be an identifier, not {name!r}")
    flags = [f"-I{Path.cwd()}", *_flags(options)]
    with tempfile.TemporaryDirectory() as folder:
        source = Path(f"{name}.sac")
        (folder / source).write_text(text, encoding="utf-8")
        return _build(source, flags, folder)


def _flags(options: Options) -> list[str]:
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"there is no option named {min(unknown)!r}")
    include = options.get("include", ())
    if isinstance(include, str):
        raise TypeError("`include` is a list of folders")
    flags = [f"-D{name}={value}" for name, value in options.get("defines", {}).items()]
    flags += [f"-I{Path(folder).absolute()}" for folder in include]
    switches = {"--unchecked": options.get("unchecked"), "--strict-float": options.get("strict_float")}
    return flags + [flag for flag, is_on in switches.items() if is_on]


@functools.cache
def _compiler() -> Path:
    """The one that was installed with this package, which need not be on the PATH."""
    files = importlib.metadata.files("saccade") or []
    return next(Path(file.locate()) for file in files if file.name == "saccade")


def _build(source: Path, flags: list[str], folder: str | None) -> ModuleType:
    name = re.sub(r"\W|^(?=\d)", "_", source.stem, flags=re.ASCII)
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, f"{name}.abi3.so").absolute()
        command: list[AnyPath] = [_compiler(), "build", "--python", *flags, "-o", output, "--", source]
        run = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
        messages = run.stderr.decode(errors="replace").rstrip()
        if run.returncode != 0:
            raise CompileError(messages or f"the compiler ended with status {run.returncode}")
        if messages:
            warnings.warn(messages, CompileWarning, stacklevel=3)
        digest = hashlib.sha256(output.read_bytes()).digest()
        if digest not in _loaded:
            _loaded[digest] = _import(name, output)
        return _loaded[digest]


def _import(name: str, path: Path) -> ModuleType:
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        raise ImportError("compiled modules need the stable ABI, which a free-threaded Python lacks")
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    vars(module)["RunError"] = RunError
    # The file is about to be deleted.
    del module.__file__
    module.__spec__ = None
    return module
