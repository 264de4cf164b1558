"""Runs both columns of the table in docs/numpy.md and compares them. Needs `pip install numpy`.

equivalents.py SACCADE
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

PAGE = Path(__file__).resolve().parents[2] / "docs" / "numpy.md"

# Prints a value's shape and its elements as a line of JSON.
DUMP = r"""
noinline void list(double[n] v) { for (i = 0; i < n; i++) StdIO::printf(i > 0 ? ", %.17g" : "%.17g", v[i]); }

<T: base> void dump(T[*] a)
{
    StdIO::printf("[[");
    list(tod(shape(a)));
    StdIO::printf("], [");
    list(tod(reshape([size(a)], a)));
    StdIO::printf("]]\n");
}
"""


def rows(text: str) -> list[tuple[str, str]]:
    found = re.findall(r"^\| `(.+?)` \| `(.+)` \|$", text, re.MULTILINE)
    return [(left, right.replace(r"\|", "|")) for left, right in found]


def in_numpy(code: str, values: list[tuple[str, str]]) -> np.ndarray:
    scope = {"np": np} | {name: np.array(json.loads(value)) for name, value in values}
    statements, _, result = code.rpartition("; ")
    exec(statements, scope)
    return np.asarray(eval(result, scope), dtype=float)


def in_sac(code: str, values: list[tuple[str, str]]) -> str:
    statements, separator, result = code.rpartition("; ")
    return "".join(f"{name} = {value}; " for name, value in values) + f"{statements}{separator}dump({result});"


def check(saccade: str) -> None:
    setting, table = PAGE.read_text().split("\n## Equivalents")[1].split("\n### ", 1)
    values, pairs = rows(setting), rows(table)
    assert len(pairs) == table.count("\n| `"), "a row of the table is not understood"
    uses = "\n".join(re.findall(r"^use .*", setting, re.MULTILINE))
    body = "\n".join(in_sac(code, values) for _, code in pairs)
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "equivalents.sac"
        source.write_text(f"{uses}\n{DUMP}\nint main()\n{{\n{body}\nreturn 0;\n}}\n")
        output = subprocess.run([saccade, "run", source], check=True, stdout=subprocess.PIPE, text=True).stdout
    for (python, sac), line in zip(pairs, output.splitlines(), strict=True):
        shape, elements = json.loads(line)
        found = np.array(elements, dtype=float).reshape(shape)
        np.testing.assert_allclose(found, in_numpy(python, values), rtol=1e-12, atol=1e-14, strict=True, err_msg=sac)
    print(f"{len(pairs)} equivalents hold")


if __name__ == "__main__":
    match sys.argv[1:]:
        case [saccade]:
            check(saccade)
        case _:
            sys.exit(__doc__)
