"""Checks the data files against NumPy and Pillow. Needs `pip install numpy pillow`.

files.py write            writes the fixtures in tests/golden/science/files
files.py check SACCADE    runs the golden programs that copy them, and reads the copies
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

FOLDER = Path(__file__).resolve().parent.parent / "golden" / "science"


def extremes(name: str) -> np.ndarray:
    limits = np.iinfo(name)
    return np.array([[limits.min, 1, 2], [3, 4, limits.max]], name)


# The programs read each of these with its own type, and write it to copy_NAME.npy.
ARRAYS = {
    **{name: extremes(name) for name in ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]},
    "bool": np.array([True, False, True]),
    "f4": np.array([0.1, -2.5], "f4"),
    "f8": np.array([[0.1, -0.0, 1e300], [np.nan, -np.inf, 5e-324]]),
    "c16": np.array([1 + 2j, -0.5j]),
    "big_endian": np.array([1.5, -2.25], ">f8"),
    "fortran": np.asfortranarray(np.arange(24.0).reshape(2, 3, 4)),
    "scalar": np.array(6.5),
    "empty": np.zeros((2, 0, 3)),
}
TABLE = np.array([[0.1, -2, 1e-300], [1 / 3, 1e22, np.inf]])
FIELD = np.where(np.arange(80) == 1, np.nan, np.arange(80)).astype("f4").reshape(8, 10)
RGBA = (np.arange(24).reshape(2, 3, 4) * 11).astype("u1")
DEEP = np.array([[0, 258, 65535], [1, 2, 3]], "u2")


def write() -> None:
    files = FOLDER / "files"
    for name, array in ARRAYS.items():
        np.save(files / name, array)
    np.savez_compressed(files / "compressed", other=DEEP, field=FIELD)
    np.save(files / "c8", ARRAYS["c16"].astype(">c8"))
    np.save(files / "records", np.zeros(1, [("x", "f8")]))
    np.save(files / "half", np.zeros(1, "f2"))
    np.savetxt(files / "table.csv", TABLE, delimiter=",", header="a,b,c")
    Image.fromarray(RGBA).save(files / "rgba.png")
    Image.fromarray(DEEP).save(files / "deep.png")
    Image.fromarray(RGBA[..., :3]).quantize(6).save(files / "palette.png")


def check(saccade: Path) -> None:
    same = np.testing.assert_array_equal
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(FOLDER, Path(scratch) / "science")
        for program in ["npy", "csv", "png"]:
            subprocess.run([saccade, "run", f"{program}_files.sac"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        checkpoint = [str(saccade), "run", "checkpoint.sac", "--", "--name", "copy.npz"]
        subprocess.run(checkpoint, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        saved = np.load(folder / "copy.npz")
        for name, array in {"field": FIELD.astype("f8") / 2, "steps": np.int32(10), "flags": [True], "z": 1j}.items():
            same(saved[name], np.asarray(array), strict=True)
        for name, array in ARRAYS.items():
            same(np.load(folder / f"copy_{name}.npy"), array.astype(array.dtype.newbyteorder("=")), strict=True)
        same(np.loadtxt(folder / "copy.csv", delimiter=",", skiprows=1), TABLE)
        same(np.asarray(Image.open(folder / "copy_rgba.png")), RGBA, strict=True)
        same(np.asarray(Image.open(folder / "copy_deep.png")), DEEP, strict=True)
        same(np.asarray(Image.open(folder / "copy_palette.png")), RGBA[..., :3], strict=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write"]:
            write()
        case ["check", saccade]:
            check(Path(saccade).resolve())
        case _:
            sys.exit(__doc__)
