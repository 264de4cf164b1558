"""Modules in other processes, among them the scripts of `conformance/hosts`."""

import multiprocessing
import operator
import os
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest

import saccade

SCRIPTS = Path(__file__).parents[1] / "conformance" / "hosts"
COMPILER = Path(sys.executable).with_name("saccade")


def python(*arguments, **keywords):
    return subprocess.check_output([sys.executable, *arguments], text=True, timeout=300, **keywords)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """An environment with the modules `probes` and `kernels`, and a German locale."""
    folder = tmp_path_factory.mktemp("built")
    for source in (SCRIPTS / "probes.sac", Path(__file__).with_name("kernels.sac")):
        subprocess.run([COMPILER, "build", "--python", source], cwd=folder, check=True)
    subprocess.run(["localedef", "-i", "de_DE", "-f", "UTF-8", folder / "de_DE.UTF-8"], check=True)
    return os.environ | {"PYTHONPATH": str(folder), "LOCPATH": str(folder)}


@pytest.mark.parametrize("script", sorted(SCRIPTS.glob("*.py")), ids=lambda script: script.stem)
def test_a_script_holds(script, built):
    python(script, env=built)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_functions_and_modules_go_to_a_pool(m, method):
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply(m.heavier, (m.Body(2, [0, 0, 0]), 3)).mass == 6
        assert pool.apply(operator.methodcaller("depth", 4), (m,)) == 4
        with pytest.raises(saccade.RunError):
            pool.apply(m.pick, ([], 0))


def test_joblib_runs_the_code_that_was_loaded(tmp_path):
    (tmp_path / "edited.sac").write_text("int answer() { return 42; }")
    answer = saccade.load(tmp_path / "edited.sac").answer
    (tmp_path / "edited.sac").write_text("int answer() { return 43; }")
    assert joblib.Parallel(2)(joblib.delayed(answer)() for _ in range(2)) == [42, 42]


def test_a_built_module_pickles_by_name(built):
    script = """if True:
        import kernels, pickle
        body = kernels.heavier({"mass": 1, "place": [0, 0, 0]}, 2)
        function, copy = pickle.loads(pickle.dumps((kernels.heavier, body)))
        print(function is kernels.heavier, copy.mass)"""
    assert python("-c", script, env=built) == "True 2.0\n"


def test_a_type_checker_reads_the_stub(built, tmp_path):
    (tmp_path / "user.py").write_text(
        "import kernels, numpy\n"
        "mass: float = kernels.heavier({}, 2).mass\n"
        "rank: int = kernels.matmul(numpy.eye(2), [[1], [2]]).ndim\n"
        "text: str = kernels.pick(numpy.ones(2), 1)\n"
    )
    environment = os.environ | {"MYPYPATH": built["PYTHONPATH"]}
    check = [sys.executable, "-m", "mypy", "--no-error-summary", "user.py"]
    errors = subprocess.run(check, cwd=tmp_path, env=environment, text=True, capture_output=True).stdout.splitlines()
    assert len(errors) == 1 and errors[0].startswith("user.py:4: error: Incompatible types"), errors


def test_set_threads_holds_for_old_and_new_modules():
    script = """if True:
        import numpy, os, saccade
        def workers_of(function):
            threads = lambda: len(os.listdir("/proc/self/task"))
            before = threads()
            function(100_000)
            return threads() - before
        text = "use Array: all; double f(int n) { return sum(tod(iota(n)) + %d.0); }"
        old = saccade.compile(text % 1).f
        saccade.set_threads(1)
        new = saccade.compile(text % 2).f
        print(workers_of(old), workers_of(new))
        saccade.set_threads(4)
        print(workers_of(new) >= 3)"""
    assert python("-c", script, env=os.environ | {"SACCADE_EAGER": "1", "SAC_PARALLEL": "2"}) == "0 0\nTrue\n"
    with pytest.raises(ValueError):
        saccade.set_threads(0)


def test_any_byte_but_zero_is_true_in_any_layout():
    module = saccade.load(SCRIPTS / "probes.sac")
    mask = np.tile(np.array([255, 0, 2, 1], np.uint8), 100_000).view(bool)
    assert [module.count(view) for view in (mask, mask[::2], mask[3::4].copy())] == [300_000, 200_000, 100_000]
