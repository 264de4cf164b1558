"""Explaining, profiling and tuning from Python, and the cell magic in a real kernel."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from jupyter_client.manager import start_new_kernel

import saccade

SOURCE = """use Array: all;
double[n] twice(double[n] a) { return a + a; }
double[m,n] twice(double[m,n] a) { doubled = a + a; return doubled; }
double[n] columns(double[m,n] a) {
    totals = genarray([n], 0.0);
    for (j = 0; j < n; j++) for (i = 0; i < m; i++) totals[j] = totals[j] * 0.5 + a[i,j];
    return totals;
}
"""


def test_explain_shows_the_instance_that_the_arguments_choose():
    twice = saccade.compile(SOURCE).twice
    assert "text.sac:2" in twice.explain(np.ones(2)) and "doubled" not in twice.explain(np.ones(2))
    assert "doubled" in twice.explain([[1]]) and "text.sac:2" in twice.explain()


def test_a_schedule_is_followed(tmp_path):
    (tmp_path / "k.sac").write_text(SOURCE)
    listing = [Path(sys.executable).with_name("saccade"), "transform", "--default", "--from-scratch", "k.sac"]
    (tmp_path / "plain").write_bytes(subprocess.check_output(listing, cwd=tmp_path))
    module = saccade.load(tmp_path / "k.sac", schedule=tmp_path / "plain")
    assert module.twice([1]).tolist() == [2] and "      vectorise" not in module.twice.explain([1])
    assert "      vectorise" in saccade.load(tmp_path / "k.sac").twice.explain([1])
    with pytest.raises(saccade.CompileError, match="absent"):
        saccade.load(tmp_path / "k.sac", schedule=tmp_path / "absent")


def test_a_profile_has_the_lines_that_ran():
    module = saccade.compile(SOURCE, profile=True)
    module.twice(np.ones((1000, 1000)))
    assert "text.sac:3" in saccade.profile(module) and "text.sac:2" not in saccade.profile(module.twice)
    with pytest.raises(ValueError, match="profile=True"):
        saccade.profile(saccade.compile(SOURCE))


def test_tuning_gives_the_same_function_under_a_schedule(tmp_path, capsys):
    columns, a = saccade.compile(SOURCE).columns, np.random.default_rng(1).random((300, 400))
    tuned = saccade.tune(columns, a, output=tmp_path / "found", flags=["--evaluations=2", "--repeats=1"])
    np.testing.assert_allclose(tuned(a), columns(a))
    assert tuned.schedule == (tmp_path / "found").read_text() and "evaluations  2" in capsys.readouterr().err
    saccade.compile(SOURCE, schedule=tmp_path / "found")


@pytest.fixture
def cell(tmp_path, monkeypatch):
    """Runs a cell in a Jupyter kernel, and gives what it showed."""
    for variable in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    manager, client = start_new_kernel(cwd=tmp_path)

    def run(code):
        shown = []
        client.execute_interactive(code, timeout=300, output_hook=lambda message: shown.append(message["content"]))
        return "".join(content.get("text", "") + content.get("evalue", "") for content in shown)

    assert run("%load_ext saccade") == ""
    yield run
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_a_cell_sees_earlier_ones_and_takes_options(cell):
    assert cell("%%sac\nstruct Pair { int a; int b; };") == ""
    assert cell("%%sac -D N=10\nuse Array: all;\nint base() { return N; }\nint two() { return 2; }") == ""
    pair = "use Array: all;\nstruct Pair pair() { return Pair{base() * two(), N}; }"
    assert cell(f"%%sac -DN=3 --strict-float\n{pair}") == ""
    assert cell("print(base(), pair())") == "10 Pair(a=20, b=3)\n"

    assert cell("%%sac\nuse Array: all;\nint base() { return 50 + two(); }") == ""
    assert cell("%%sac later\nuse Array: all;\nint total() { return base() + two() + pair().a; }") == ""
    assert cell("print(later.total())") == "74\n"

    assert "cell.sac:2:" in cell("%%sac\nint base() { return nothing; }")
    assert "--fast" in cell("%%sac --fast\nint one() { return 1; }")
    assert cell("%%sac\nmodule Own;\nexport all;\nint own() { return 5; }") == ""
    assert cell("%%sac\nuse Array: all;\nint last() { return Own::own() + base(); }") == ""
    assert cell("print(own(), last())") == "5 57\n"
