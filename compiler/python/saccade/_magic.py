"""The `%%sac` cell magic, for notebooks.

Each cell becomes a module for the later ones, which `use` it for the names that no newer cell has defined.
"""

import argparse
import dataclasses
import re
import shlex
from pathlib import Path
from typing import Any, NoReturn

from ._compiler import Options, origin_of
from ._errors import CompileError
from ._modules import import_code

NAME = r"[A-Za-z_]\w*"
NOT_CODE = re.compile(r"""//.*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|^[ \t]*#(?:.*\\\n)*.*""", re.MULTILINE)
# In text whose brackets have been emptied: a function, a struct, a typedef, or a global object or constant.
DEFINITION = re.compile(rf"({NAME})\s*\(\)|\bstruct\s+({NAME})\s*\{{|\btypedef\b[^;]*?({NAME})\s*;|({NAME})\s*=(?!=)")


@dataclasses.dataclass(eq=False)
class Cell:
    module: str
    names: set[str]
    # Its own files, and those of the cells that it uses.
    texts: dict[str, str]
    uses: list["Cell"]


def outline(code: str) -> str:
    """The code without what stands in brackets, or in a function's constraints."""
    depth, kept = 0, []
    for character in code:
        depth -= character in ")]}"
        if depth == 0:
            kept.append(character)
        depth += character in "([{"
    return re.sub(r"\(\)\s*\|[^{;]*", "()", "".join(kept))


def defined_names(code: str) -> tuple[set[str], set[str]]:
    """All of them, and those of functions."""
    found = [match for match in DEFINITION.finditer(outline(code)) if "main" not in match.groups()]
    return {name for match in found for name in match.groups() if name}, {match[1] for match in found if match[1]}


class Notebook:
    def __init__(self) -> None:
        self.cells: list[Cell] = []
        self.modules: dict[str, str] = {}

    def visible(self, code: str, own: set[str]) -> list[tuple[Cell, set[str]]]:
        """The earlier cells that the code needs, each with the names that newer ones hide."""
        wanted, hidden, found = set(re.findall(NAME, code)), set(own), list[tuple[Cell, set[str]]]()
        for cell in reversed(self.cells):
            live = cell.names - hidden
            # A cell with only operators has no names. The code may meet the structs of others through their results.
            is_reached = any(cell in user.uses for user, _ in found)
            if live & wanted or live and is_reached or not cell.names and not any(not user.names for user, _ in found):
                found.append((cell, cell.names & hidden))
            hidden |= cell.names
        return found

    def compile(self, text: str, options: Options) -> Any:
        """The cell's module, or None if it has no function for Python."""
        code = NOT_CODE.sub(" ", text)
        names, functions = defined_names(code)
        header = re.match(rf"\s*(?:module|class)\s+({NAME})", code)
        visible = [] if header else self.visible(code, names)
        texts = self.modules | {name: own for cell, _ in visible for name, own in cell.texts.items()}
        uses = [
            f"use {cell.module}: all{f' except {{{comma(hidden)}}}' if hidden else ''};\n" for cell, hidden in visible
        ]
        # Macros are set here, and not by flags, so that they stay with this cell.
        start = "".join([f"#define {name} {value}\n" for name, value in options.pop("defines", {}).items()] + uses)
        number = len(self.cells) + 1
        as_module = {
            f"Cell{number}.sac": f'module Cell{number};\nexport all;\n{start}#include "cell{number}.sac"\n',
            f"cell{number}.sac": text,
        }
        root, files = Path("notebook.sac"), {"notebook.sac": f'{start}#include "cell.sac"\n', "cell.sac": text}
        if functions:
            origin = origin_of(root, texts | files, options)
            module = import_code(origin, origin.build())
        else:
            origin_of(root, texts | files, {"include": options.get("include", [])}).run("check")
            module = None
        if header:
            self.modules[f"{header[1]}.sac"] = start + text
        else:
            own = {name: text for name, text in (texts | as_module).items() if name not in self.modules}
            self.cells.append(Cell(f"Cell{number}", names, own, [cell for cell, _ in visible]))
        return module


def comma(names: set[str]) -> str:
    return ", ".join(sorted(names))


class Parser(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__(prog="%%sac", add_help=False)
        self.add_argument("name", nargs="?")
        self.add_argument("-D", action="append", default=[], metavar="NAME[=VALUE]")
        self.add_argument("-I", action="append", default=[], metavar="FOLDER")
        self.add_argument("--schedule", metavar="FILE")
        for switch in ["--unchecked", "--strict-float", "--profile"]:
            self.add_argument(switch, action="store_true")

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}\n{self.format_usage().rstrip()}")

    def read(self, line: str) -> tuple[str | None, Options]:
        flags = self.parse_args(shlex.split(line))
        if flags.name and not flags.name.isidentifier():
            self.error(f"{flags.name!r} is not a name")
        defines = {name: value if equals else 1 for name, equals, value in (flag.partition("=") for flag in flags.D)}
        return flags.name, Options(
            defines=defines,
            include=flags.I,
            unchecked=flags.unchecked,
            strict_float=flags.strict_float,
            schedule=flags.schedule,
            profile=flags.profile,
        )


def load_ipython_extension(shell: Any) -> None:
    """Called by `%load_ext saccade`."""
    from IPython.core.error import UsageError

    notebook = Notebook()

    def sac(line: str, cell: str) -> None:
        """Compile the cell as SaC. `%%sac` defines each of its functions, and `%%sac NAME` one module of them.

        It sees the functions and types of earlier cells. The options are -D NAME=VALUE, -I FOLDER, --unchecked,
        --strict-float, --schedule FILE and --profile.
        """
        try:
            name, options = Parser().read(line)
        except ValueError as mistake:
            raise UsageError(str(mistake)) from None
        try:
            # The blank line stands for the magic's own, so that messages count lines as the notebook does.
            module = notebook.compile("\n" + cell, options)
        except CompileError as error:
            raise UsageError(f"the cell does not compile\n{error}") from None
        if module is not None:
            shell.push({name: module} if name else module.__saccade__.functions)

    shell.register_magic_function(sac, "cell")
