"""The compiled modules of this process."""

import collections
import functools
import hashlib
import importlib.util
import operator
import sysconfig
import tempfile
from pathlib import Path
from types import ModuleType
from typing import Any

from ._errors import RunError
from ._origin import Origin, Text

MOST_THREADS = 1024

# A module can never be unloaded, so the same code is loaded only once.
_loaded: dict[bytes, ModuleType] = {}
_threads: int | None = None


class Module(ModuleType):
    """It is pickled with its machine code, so that another process runs the same, whatever becomes of the source."""

    def __reduce__(self) -> Any:
        return import_code, (self.__saccade__.origin, self.__saccade__.code)


def import_code(origin: Origin, code: bytes) -> ModuleType:
    digest = hashlib.sha256(code).digest()
    if digest not in _loaded:
        # A new module most often replaces an older one, which then needs its buffers and threads no more.
        for older in list(_loaded.values()):
            older.__saccade__.native._rest()
        _loaded.setdefault(digest, _import(origin.name, code))
    _loaded[digest].__saccade__.origin = origin
    return _loaded[digest]


def _import(name: str, code: bytes) -> ModuleType:
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        raise ImportError("compiled modules need the stable ABI, which a free-threaded Python lacks")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, f"{name}.abi3.so")
        path.write_bytes(code)
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    library = module.__saccade__
    library.code, library.error_type = code, RunError
    library.structs = {key: _struct_type(*key) for key in library.structs}
    library.set_threads(_threads)
    names = {name: struct for (name, _), struct in library.structs.items()} | {"RunError": RunError}
    vars(module).update(names | library.functions, __spec__=None)
    del module.__file__
    module.__class__ = Module
    return module


@functools.cache
def _struct_type(name: str, fields: tuple[str, ...]) -> Any:
    """The same for all modules, and pickled without any."""
    members = {
        "__module__": "saccade",
        "__slots__": (),
        "__reduce__": lambda self: (_make_struct, (name, fields, tuple(self))),
    }
    return type(name, (collections.namedtuple(name, fields),), members)


def _make_struct(name: str, fields: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    return _struct_type(name, fields)(*values)


def set_threads(count: int | None) -> None:
    """Let every module from `load` and `compile` use at most this many threads. None restores the default."""
    global _threads
    if count is not None and not 1 <= operator.index(count) <= MOST_THREADS:
        raise ValueError(f"the number of threads must be from 1 to {MOST_THREADS}, not {count}")
    _threads = count
    for module in list(_loaded.values()):
        module.__saccade__.set_threads(count)


def chosen_threads() -> int | None:
    return _threads


def profile(module: Any) -> str:
    """The time and memory of each line so far, of a module from `profile=True`. One of its functions does as well."""
    library = module.__saccade__ if isinstance(module, ModuleType) else module._library
    if library.origin is None or not library.origin.is_profiled:
        raise ValueError("the module was not compiled with `profile=True`")
    return Text(library.native._profile().lstrip("\n"))
