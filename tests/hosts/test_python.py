"""The installed `saccade` package as a user meets it. `tests/hosts/installed` runs this."""

import multiprocessing
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pytest

import saccade

EXAMPLES = Path(__file__).parents[2] / "examples"
SUM = "use Array: all; double total(double[n] a) { return sum(a); }"


def resident_pages() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1])


def random(*shape: int) -> Any:
    return np.random.default_rng(shape).random(shape)


def test_a_product_leaves_its_inputs_unchanged(m: ModuleType) -> None:
    a, b = random(130, 70), random(70, 90)
    np.testing.assert_allclose(m.matmul(a, b), a @ b)
    assert (a == random(130, 70)).all() and (b == random(70, 90)).all()


def test_an_update_goes_to_a_copy(m: ModuleType) -> None:
    a = np.arange(3.0)
    assert m.set_first(a, 9.0).tolist() == [9, 1, 2]
    assert a.tolist() == [0, 1, 2]


def test_an_error_is_an_exception_with_its_line(m: ModuleType) -> None:
    with pytest.raises(saccade.RunError, match=r"kernels\.sac:15:\d+: error: .*\b7\b"):
        m.pick(np.zeros(3), 7)
    with pytest.raises(saccade.RunError, match=r"does not fit `double\[k,n\]`"):
        m.matmul(random(2, 3), random(2, 3))
    with pytest.raises(saccade.RunError, match="stack overflow"):
        m.depth(2_000_000_000)
    assert m.pick(np.arange(3.0), 2) == 2


def test_output_appears_at_once_and_error_does_not_exit(m: ModuleType, capfd: pytest.CaptureFixture[str]) -> None:
    assert m.greet(1) is None
    assert capfd.readouterr().out == "hello 1\n"
    with pytest.raises(saccade.RunError, match="-1 is negative"):
        m.greet(-1)


def test_every_layout_gives_the_right_result(m: ModuleType) -> None:
    a = random(6, 6)
    misaligned = np.frombuffer(b"\0" + a.tobytes(), offset=1).reshape(6, 6)
    layouts = [a.T, a[::-1], a[::2, 1:4], a.astype(">f8"), np.broadcast_to(a[0], (6, 6)), misaligned, a[:0, :0]]
    for layout in layouts:
        np.testing.assert_allclose(m.matmul(layout, layout), layout @ layout)


def test_contiguous_input_is_not_copied(m: ModuleType) -> None:
    a, pages = np.zeros(20_000_000), resident_pages()
    m.pick(a, 0)
    assert resident_pages() - pages < 1000
    m.pick(a[::2], 0)
    assert resident_pages() - pages > 1000


def test_results_are_writable_and_share_nothing(m: ModuleType) -> None:
    a = random(2, 3)
    arrays = [a, *m.aliases(a), *m.aliases(a)]
    assert all(array.flags.writeable for array in arrays)
    assert not any(np.shares_memory(x, y) for at, x in enumerate(arrays) for y in arrays[:at])


@pytest.mark.parametrize("shape", [(), (0,), (5,), (2, 3), (2, 0, 3), (2, 3, 4), (2, 1, 3, 2, 2)])
def test_a_function_of_any_rank_gives_a_tuple(m: ModuleType, shape: tuple[int, ...]) -> None:
    a = random(*shape)
    scaled, total = m.scale(a, 3)
    assert np.shape(scaled) == shape and np.all(scaled == a * 3) and total == pytest.approx(np.sum(a))


def test_overloads_are_chosen_by_dtype_and_shape(m: ModuleType) -> None:
    arguments = [random(2, 2), random(2), random(3), np.zeros(3, np.float32), np.int32(1), 1, True, 1.0]
    assert [m.which(argument) for argument in arguments] == [0, 1, 2, 3, 4, 5, 6, 0]
    for dtype in (np.int32, np.int64, np.longlong, np.float32, np.float64):
        result = m.twice(np.arange(3, dtype=dtype))
        assert result.dtype == dtype and result.tolist() == [0, 2, 4]


def test_numbers_cross_whole_or_not_at_all(m: ModuleType) -> None:
    extremes = (True, -128, 255, -32768, 2**32 - 1, 2**64 - 1, 0.5, 97)
    assert m.same(*extremes) == extremes
    for at, bad in [(0, 1), (1, -129), (2, 256), (3, 1.0), (4, -1), (5, 2**64), (6, 1e300), (6, 2**24 + 1), (7, "a")]:
        with pytest.raises(TypeError):
            m.same(*extremes[:at], bad, *extremes[at + 1 :])


@pytest.mark.parametrize("dtype", ["f4", "f2", "i8", "c16", "?", "O", "U1", "M8[s]", "f8,f8"])
def test_a_wrong_dtype_is_never_cast(m: ModuleType, dtype: str) -> None:
    with pytest.raises(TypeError, match=r"no instance of `pick` takes \(ndarray of .* with shape \(2,\), 0\)"):
        m.pick(np.zeros(2, dtype), 0)


def test_other_wrong_arguments_are_refused(m: ModuleType) -> None:
    for arguments in [(), (random(2),), (["1"], 0), (None, 0), (random(2, 2), 0), (random(2), 0, 0)]:
        with pytest.raises(TypeError, match=r"double pick\(double\[n\] a, int i\)"):
            m.pick(*arguments)
    with pytest.raises(TypeError, match="MaskedArray"):
        m.pick(np.ma.masked_less(random(2), 1), 0)


def test_calls_keep_nothing(m: ModuleType) -> None:
    a, bad = random(100_000), np.array([-1], np.int32)
    references, pages = sys.getrefcount(a), resident_pages()
    for _ in range(300):
        m.twice(a[::-1])
        with pytest.raises(saccade.RunError):
            m.gather(a, bad)
    assert sys.getrefcount(a) == references
    assert resident_pages() - pages < 10_000


def test_python_runs_during_a_call(m: ModuleType) -> None:
    # With no forced switches, this thread gets its turn early only if the call gives up the GIL.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        results: list[float] = []
        thread = threading.Thread(target=lambda: results.append(m.spin(100_000_000)))
        thread.start()
        assert results == []
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert results == [pytest.approx(0.5)]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forks_may_call(m: ModuleType) -> None:
    a = random(200, 200)
    expected = m.matmul(a, a)
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: (m.matmul(a, a) == expected).all(), range(40)))
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(m.matmul(a, a), expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_text_takes_options_and_finds_modules(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (tmp_path / "Near.sac").write_text("module Near; export all; int near() { return 40; }")
    monkeypatch.chdir(tmp_path)
    text = "use Array: all; int answer() { return Near::near() + N; }"
    assert saccade.compile(text, defines={"N": 2}).answer() == 42
    assert saccade.compile(text.replace("+", "-"), defines={"N": 2}).answer() == 38
    assert saccade.compile(text, defines={"N": 2}) is saccade.compile(text, defines={"N": 2})


def test_the_compilers_messages_reach_python() -> None:
    with pytest.raises(saccade.CompileError, match=r"(?s)cannot find.*text\.sac:2:"):
        saccade.compile("int one()\n{ return nothing; }")
    with pytest.raises(saccade.CompileError, match="absent.sac"):
        saccade.load("absent.sac")
    with warnings.catch_warnings(action="error"), pytest.raises(saccade.CompileWarning, match="`f` is left out"):
        saccade.compile(SUM + "external typedef thing; int f(thing p) { return 1; }")


def test_a_built_module_needs_no_compiler(tmp_path: Path) -> None:
    (tmp_path / "sums.sac").write_text(SUM.replace(";", ";\n// The sum.\n", 1))
    subprocess.run(
        [Path(sys.executable).with_name("saccade"), "build", "--python", "sums.sac"], cwd=tmp_path, check=True
    )
    script = "import numpy, sums, sys; print(sums.total(numpy.ones(4)), 'saccade' in sys.modules, sums.total.__doc__)"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env={"PATH": ""}, text=True)
    assert printed == "4.0 False double total(double[n] a)\n\nThe sum.\n"


def test_the_example_agrees_with_numpy() -> None:
    printed = subprocess.check_output([sys.executable, EXAMPLES / "nearest.py", "300"], text=True)
    steady = [line for line in printed.splitlines() if not line.endswith(" ms")]
    assert steady == (EXAMPLES / "nearest.out").read_text().splitlines()


def test_scipy_minimises_an_objective_with_its_gradient() -> None:
    printed = subprocess.check_output([sys.executable, EXAMPLES / "logistic.py"], text=True)
    assert printed == (EXAMPLES / "logistic.out").read_text()
