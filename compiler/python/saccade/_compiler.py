"""Compiles SaC to a module."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import TypedDict, Unpack

from ._modules import import_code
from ._origin import Origin

AnyPath = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """The compiler's `-D`, `-I`, `--unchecked`, `--strict-float`, `--schedule` and `--profile`."""

    defines: Mapping[str, str | int | float]
    include: Sequence[AnyPath]
    unchecked: bool
    strict_float: bool
    schedule: AnyPath | None
    profile: bool


def load(path: AnyPath, **options: Unpack[Options]) -> ModuleType:
    """Compile a SaC file, and give a module of its functions. Call it again to see the file's changes."""
    origin = origin_of(Path(path), {}, options)
    return import_code(origin, origin.build())


def compile(text: str, *, name: str = "text", **options: Unpack[Options]) -> ModuleType:
    """Compile SaC source, and give a module of its functions. Messages call the source `name`.sac.

    Other modules and included files are looked for in the current folder, and then in `include`.
    """
    if not name.isidentifier():
        raise ValueError(f"the name must be an identifier, not {name!r}")
    origin = origin_of(Path(f"{name}.sac"), {f"{name}.sac": text}, options)
    return import_code(origin, origin.build())


def origin_of(source: Path, texts: Mapping[str, str], options: Options) -> Origin:
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"there is no option named {min(unknown)!r}")
    include = options.get("include", ())
    if isinstance(include, str):
        raise TypeError("`include` is a list of folders")
    flags = [f"-D{name}={value}" for name, value in options.get("defines", {}).items()]
    flags += [f"-I{Path(folder).absolute()}" for folder in ([Path.cwd(), *include] if texts else include)]
    switches = {"--unchecked": options.get("unchecked"), "--strict-float": options.get("strict_float")}
    flags += [flag for flag, is_on in switches.items() if is_on]
    schedule = options.get("schedule")
    return Origin(
        source,
        tuple(flags),
        folder=None if texts else Path.cwd(),
        texts=texts,
        schedule=None if schedule is None else Path(schedule).absolute(),
        is_profiled=options.get("profile", False),
    )
