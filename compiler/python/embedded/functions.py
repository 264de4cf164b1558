"""The Python half of every compiled module: signatures, keywords, structs, conversions and `out=`.

The compiler puts this text into each module, so it needs NumPy and not the saccade package. `saccade_python.h` runs
it, and handles the calls that need none of this by itself.
"""

import collections
import importlib
import inspect
import json
import operator
import os
from collections.abc import Iterator
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    Native = Any

# Of `emit/src/hosts/python.rs`. A crossing is a port, which has a "dtype", or a struct, which has "fields".
Crossing = dict[str, Any]
Instance = dict[str, Any]

MOST_THREADS = 1024
CASTING = "Arrays are never cast: double is float64, float is float32, long is int64 and int is int32."


class Misfit(Exception):
    """Why an instance does not take these arguments."""


def field_of(value: Any, name: str, alias: str, is_array: bool) -> Any:
    if is_array and isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        return [field_of(element, name, alias, is_array) for element in value]
    has_keys = hasattr(value, "keys") or getattr(getattr(value, "dtype", None), "names", None)
    for key in (name, alias):
        try:
            return value[key] if has_keys else getattr(value, key)
        except (KeyError, ValueError, IndexError, AttributeError):
            pass
    raise Misfit(f"The {type(value).__name__} has no field `{name}`.")


def take_apart(value: Any, crossing: Crossing) -> Iterator[tuple[Any, Crossing]]:
    if "dtype" in crossing:
        yield value, crossing
    for name, alias, inner in crossing.get("fields", ()):
        yield from take_apart(field_of(value, name, alias, crossing["is_array"]), inner)


def readable(value: Any) -> Any:
    """The same value, in a form that the C half can read. Lists are left to `from_list`."""
    if type(value) in (bool, int, float, complex, str) or isinstance(value, np.ma.MaskedArray):
        return value
    if isinstance(value, str | os.PathLike):
        return str(os.fsdecode(value))
    if isinstance(value, np.float16 | np.complex64):
        return np.promote_types(value.dtype, np.float64).type(value)
    if isinstance(value, np.generic):
        return value
    if isinstance(value, int | float | complex):
        return int(value) if isinstance(value, int) else float(value) if isinstance(value, float) else complex(value)
    array = np.asarray(value)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def from_list(items: Any, dtype: Any) -> tuple[Any, Any]:
    """An array, and the number whose change of type it stands for, if any. Only arrays in a list keep their dtype."""
    try:
        array = np.asarray(items)
    except ValueError as ragged:
        raise Misfit("The rows of a list must be equally long.") from ragged
    first = items
    while isinstance(first, list | tuple | range) and len(first) > 0:
        first = first[0]
    if array.size == 0:
        return array.astype(dtype), None
    if array.dtype == dtype or array.dtype.kind not in "iuf" or isinstance(first, np.ndarray):
        return array, None
    is_exact = isinstance(first, np.generic)
    with np.errstate(all="ignore"):
        cast = array.astype(dtype)
        if is_exact and array.dtype.kind == "f":
            is_same = (cast == array) | np.isnan(cast) & np.isnan(array)
        elif array.dtype.kind == "f":
            is_same = np.isinf(cast) == np.isinf(array) if cast.dtype.kind in "fc" else False
        else:
            is_same = (cast.real.astype(array.dtype) == array) & ((cast.real < 0) == (array < 0))
    if not np.all(is_same):
        raise Misfit(f"Not every number of the list fits {np.dtype(dtype)}.")
    zero = array.dtype.type(0)
    return cast, zero if is_exact else zero.item()


def describe(value: Any) -> str:
    if type(value) in (int, float, complex):
        return repr(value)
    if hasattr(value, "dtype") and hasattr(value, "shape"):
        return f"{type(value).__name__} of {value.dtype} with shape {value.shape}"
    return type(value).__name__


def is_same_memory(first: Any, second: Any) -> bool:
    """Of dense arrays only."""
    return (
        isinstance(first, np.ndarray)
        and (first.shape, first.dtype) == (second.shape, second.dtype)
        and first.flags.c_contiguous
        and second.flags.c_contiguous
        and (first is second or first.ctypes.data == second.ctypes.data)
    )


def overlap(first: Any, second: Any) -> bool:
    return isinstance(first, np.ndarray) and isinstance(second, np.ndarray) and np.may_share_memory(first, second)


class Annotation(str):
    def __repr__(self) -> str:
        return self.replace("numpy.typing.", "").replace("typing.", "")


def signature_of(instances: list[Instance]) -> inspect.Signature:
    Parameter = inspect.Parameter

    def either(types: Any) -> Annotation:
        return Annotation(" | ".join(dict.fromkeys(types)))

    lists = [instance["parameters"] for instance in instances]
    if len({tuple(name for name, *_ in own) for own in lists}) > 1:
        parameters = [Parameter("args", Parameter.VAR_POSITIONAL), Parameter("kwargs", Parameter.VAR_KEYWORD)]
    else:
        parameters = [
            Parameter(same[0][0], Parameter.POSITIONAL_OR_KEYWORD, annotation=either(own[1] for own in same))
            for same in zip(*lists, strict=True)
        ]
        if any(instance["takes_out"] for instance in instances):
            parameters.append(Parameter("out", Parameter.KEYWORD_ONLY, default=None))
    return inspect.Signature(parameters, return_annotation=either(instance["returns"] for instance in instances))


class Function(Native):
    """A function that was written in SaC."""

    def __init__(self, library: "Library", number: int, description: dict[str, Any]) -> None:
        self._bind(number)
        self._library = library
        self._instances: list[Instance] = description["instances"]
        self.__name__ = self.__qualname__ = description["name"]
        self.__module__ = library.module.__name__
        self.__doc__ = description["doc"]
        self.__signature__ = signature_of(self._instances)

    def explain(self, *arguments: Any, **keywords: Any) -> str:
        """Say what the optimiser did to the instance that these arguments choose, or to all if there are none."""
        if self._library.origin is None:
            raise TypeError("this module was built ahead: run `saccade explain` on its source")
        chosen = self._instances[self._choose(arguments, keywords)[0]] if arguments or keywords else None
        return self._library.origin.explain(chosen["declaration"] if chosen else self.__name__)

    def __repr__(self) -> str:
        return f"<SaC function {self.__module__}.{self.__name__}>"

    def __get__(self, instance: object, owner: object = None) -> "Function":
        """Makes `inspect` and `help` treat this as a function, which binds to nothing."""
        return self

    def __reduce__(self) -> Any:
        return self.__name__ if self._library.origin is None else (getattr, (self._library.module, self.__name__))

    @property
    def _error_type(self) -> type[Exception]:
        return self._library.error_type

    def _call(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        number, inputs, outs = self._choose(arguments, keywords)
        instance = self._instances[number]
        lent = bytes(self._may_lend(position, inputs, outs) for position in range(len(inputs)))
        outputs = self._run(number, tuple(inputs), lent)
        ports = iter(outputs if isinstance(outputs, tuple) else [outputs])
        results = [self._library.assemble(ports, crossing, outs) for crossing in instance["results"]]
        if any(out is not None for out in outs):
            results = self._write(results, outs)
        return results[0] if len(results) == 1 else tuple(results) or None

    def _choose(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[int, list[Any], list[Any]]:
        """The number of the instance that fits best, its inputs, and where each result goes."""
        best, reasons = None, dict[str, None]()
        for number, instance in enumerate(self._instances):
            try:
                cost, inputs, outs = self._fit(number, instance, arguments, dict(keywords))
            except Misfit as misfit:
                reasons[str(misfit)] = None
                continue
            if best is None or cost < best[0]:
                best = cost, number, inputs, outs
            if cost == 0:
                break
        if best is None:
            given = [*map(describe, arguments), *(f"{name}={describe(value)}" for name, value in keywords.items())]
            listing = [f"  {instance['declaration']}" for instance in self._instances]
            heading = f"no instance of `{self.__name__}` takes ({', '.join(given)}); its instances are:"
            raise TypeError("\n".join([heading, *listing, *reasons]))
        return best[1:]

    def _fit(
        self, number: int, instance: Instance, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> tuple[int, list[Any], list[Any]]:
        parameters = instance["parameters"]
        out = keywords.pop("out", None) if instance["takes_out"] else None
        rest = [name for name, *_ in parameters[len(arguments) :]]
        if len(arguments) > len(parameters) or keywords.keys() != set(rest):
            raise Misfit("Each parameter needs one argument, by position or by name.")
        total, inputs = 0, list[Any]()
        for argument, (name, _, crossing) in zip([*arguments, *map(keywords.get, rest)], parameters, strict=True):
            for value, port in take_apart(argument, crossing):
                number_type = None
                if isinstance(value, list | tuple | range):
                    value, number_type = from_list(value, getattr(np, port["dtype"]))
                value = readable(value)
                cost = self._cost(number, len(inputs), value, False)
                change = 0 if number_type is None else self._cost(number, len(inputs), number_type, True)
                if cost is None or change is None:
                    is_cast = (
                        isinstance(value, np.ndarray) and value.dtype.kind in "biufc" and value.dtype != port["dtype"]
                    )
                    raise Misfit(f"The argument `{name}` does not fit. {CASTING * is_cast}".rstrip())
                total += cost + change
                inputs.append(value)
        return total, inputs, self._targets(out, instance["results"])

    @staticmethod
    def _targets(out: Any, results: list[Crossing]) -> list[Any]:
        outs = [None] * len(results) if out is None else list(out) if isinstance(out, tuple) else [out]
        if len(outs) != len(results):
            raise Misfit(f"`out` needs an array or None for each of the {len(results)} results.")
        for target, crossing in zip(outs, results, strict=True):
            if target is None:
                continue
            if not isinstance(target, np.ndarray) or isinstance(target, np.ma.MaskedArray) or "dtype" not in crossing:
                raise Misfit("`out` takes an ndarray for a result that is an array.")
            if target.dtype != getattr(np, crossing["dtype"]):
                raise Misfit("`out` must have the dtype of its result.")
            if not target.flags.writeable:
                raise ValueError("`out` is read-only")
        return outs

    @staticmethod
    def _may_lend(position: int, inputs: list[Any], outs: list[Any]) -> bool:
        """An input that a result will replace may be updated in place, unless another input would see that."""
        own = inputs[position]
        return any(out is not None and is_same_memory(own, out) for out in outs) and not any(
            overlap(own, other) for other in inputs[:position] + inputs[position + 1 :]
        )

    def _write(self, results: list[Any], outs: list[Any]) -> list[Any]:
        pending = []
        for position, (result, out) in enumerate(zip(results, outs, strict=True)):
            if out is not None and np.shape(result) != out.shape:
                raise ValueError(f"`out` has the shape {out.shape}, but its result has {np.shape(result)}")
            if out is None or not is_same_memory(result, out):
                results[position] = apart_from(result, outs)
                pending += [] if out is None else [(out, results[position])]
        for out, result in pending:
            if out.ndim > 0 and out.flags.c_contiguous:
                self._copy(out, result)
            else:
                out[...] = result
        return [result if out is None else out for result, out in zip(results, outs, strict=True)]


def apart_from(result: Any, outs: list[Any]) -> Any:
    """A result may lie in the memory of an input that was lent, which is about to be written."""
    return result.copy() if any(overlap(result, out) for out in outs) else result


class Library:
    """What the functions of a module share. The saccade package finds it as `__saccade__`."""

    def __init__(self, module: ModuleType, descriptions: list[dict[str, Any]]) -> None:
        self.module = module
        self.native = Native()
        self.origin: Any = None
        members = {"__module__": module.__name__, "__doc__": "A check failed in SaC code."}
        self.error_type: type[Exception] = type("RunError", (RuntimeError,), members)
        self.functions = {own["name"]: Function(self, number, own) for number, own in enumerate(descriptions)}
        self.structs: dict[tuple[str, tuple[str, ...]], Any] = {}
        for function in self.functions.values():
            for instance in function._instances:
                for crossing in instance["results"] + [own[2] for own in instance["parameters"]]:
                    self.define_structs(crossing)

    def define_structs(self, crossing: Crossing) -> None:
        if "fields" in crossing:
            name, fields = crossing["name"], tuple(alias for _, alias, _ in crossing["fields"])
            if (name, fields) not in self.structs:
                self.structs[name, fields] = collections.namedtuple(name, fields, module=self.module.__name__)
            crossing["key"] = name, fields
            for _, _, inner in crossing["fields"]:
                self.define_structs(inner)

    def assemble(self, ports: Iterator[Any], crossing: Crossing, outs: list[Any]) -> Any:
        if "dtype" in crossing:
            return next(ports)
        fields = (apart_from(self.assemble(ports, inner, outs), outs) for _, _, inner in crossing["fields"])
        return self.structs[crossing["key"]](*fields)

    def set_threads(self, count: int | None) -> None:
        """Use at most this many threads from now on. None restores the default."""
        if count is not None and not 1 <= operator.index(count) <= MOST_THREADS:
            raise ValueError(f"the number of threads must be from 1 to {MOST_THREADS}, not {count}")
        self.native._set_threads(count or 0)


def install(module: ModuleType, description: str) -> None:
    library = Library(module, json.loads(description))
    core = "numpy.core" if np.__version__.startswith("1.") else "numpy._core"
    library.native._import_numpy(importlib.import_module(f"{core}._multiarray_umath")._ARRAY_API)
    names = {name: struct for (name, _), struct in library.structs.items()}
    names |= {"RunError": library.error_type, "set_threads": library.set_threads} | library.functions
    vars(module).update(names, __saccade__=library, __all__=sorted(names))
