"""What users hold, as arguments, and where the results go."""

import dataclasses
import enum
import inspect
import pickle
import pydoc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import saccade


def test_complex_numbers_and_arrays(t):
    z = np.arange(6) + 1j * np.arange(6)[::-1]
    assert t.turned(z, 1j).tolist() == (z * 1j).tolist() and t.turned(z, 1j).dtype == np.complex128
    assert t.turned(z[::-2], np.complex64(2j)).tolist() == (z[::-2] * 2j).tolist()
    assert t.turned([1, 2.5], 2).tolist() == [2, 5]
    assert [t.squared(x) for x in (1j, np.complex128(1 + 1j), 3, 0.5, np.int8(2))] == [-1, 2j, 9, 0.25, 4]
    for array in (z[1], z.reshape(2, 3).T, z.reshape(1, 2, 1, 3)):
        np.testing.assert_array_equal(t.unchanged(array), array)
    for wrong in (z.real.copy(), z.astype(np.complex64)):
        with pytest.raises(TypeError):
            t.turned(wrong, 1j)


def test_anything_with_an_array_method(m):
    class Holder:
        def __array__(self, dtype=None, copy=None):
            return np.arange(3.0)

    frame = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 4.0]})
    assert m.pick(frame["b"], 1) == 4 and m.pick(Holder(), 2) == 2
    np.testing.assert_array_equal(m.matmul(frame, frame), frame.to_numpy() @ frame.to_numpy())
    with pytest.raises(TypeError, match="Series of int64"):
        m.pick(pd.Series([1, 2]), 0)


def test_lists_take_the_parameters_type_if_their_values_fit(m):
    assert m.gather([1, 2], (1, 1)).tolist() == [4, 4] and m.gather(range(3), []).size == 0
    assert m.matmul([[1, 2.5]], [np.ones(1), np.ones(1)]).tolist() == [[3.5]]
    assert [m.twice(items).dtype for items in ([1], [1.0], [np.float32(1)])] == [np.int64, np.float64, np.float32]
    for numbers, indices in [([1], [0.0]), ([1], [2**31]), ([2**53 + 1], [0]), ([True], [0]), ([1j], [0])]:
        with pytest.raises(TypeError):
            m.gather(numbers, indices)
    for rows in ([[1], [1, 2]], [np.ones(1, np.float32)]):
        with pytest.raises(TypeError):
            m.matmul(rows, [[1]])


def test_numpy_scalars_in_a_list_change_type_as_they_do_alone(m):
    a = np.array([1.0, 5.0, 3.0])
    assert m.gather(a, [np.argmax(a), np.argmin(a)]).tolist() == m.gather(a, [1, 0]).tolist()
    with pytest.raises(TypeError, match="Not every number of the list fits int32"):
        m.gather(a, [np.float64(0.5)])


def test_a_misfit_names_its_argument(m):
    with pytest.raises(TypeError, match=r"The argument `a` does not fit\.$"):
        m.pick(np.ones((2, 2)), 0)
    with pytest.raises(TypeError, match=r"The argument `a` does not fit\. Arrays are never cast"):
        m.pick(np.ones(2, np.float32), 0)


def test_a_numpy_scalar_changes_type_only_if_its_value_stays(m):
    class Place(enum.IntEnum):
        LAST = 2

    a = np.array([1.0, 5.0, 3.0])
    assert [m.pick(a, i) for i in (np.argmax(a), np.uint8(0), np.float64(2), Place.LAST)] == [5, 1, 3, 3]
    assert m.set_first(a, np.float32(0.1))[0] == float(np.float32(0.1)) and m.set_first(a, np.float16(2))[0] == 2
    for wrong in (np.int64(2**31), np.float64(0.5), np.float64("nan"), np.True_, np.array(1), np.timedelta64(1, "s")):
        with pytest.raises(TypeError):
            m.pick(a, wrong)
    with pytest.raises(TypeError):
        m.same(True, 0, 0, 0, 0, 0, np.float64(0.1), 0)


def test_keywords(m):
    a = np.arange(3.0)
    assert m.pick(i=2, a=a) == m.pick(a, i=2) == 2
    for arguments, keywords in [((a,), {"j": 1}), ((a, 1), {"i": 1}), ((), {"i": 1}), ((a, 1), {"out": a})]:
        with pytest.raises(TypeError, match="Each parameter needs one argument"):
            m.pick(*arguments, **keywords)


def test_structs_come_as_objects_or_mappings_and_go_as_named_tuples(m):
    @dataclasses.dataclass
    class Planet:
        mass: float
        place: list[float]

    for body in (Planet(2, [1, 2, 3]), {"mass": 2.0, "place": np.array([1.0, 2, 3])}, m.Body(2, (1, 2, 3))):
        heavier = m.heavier(body, 1.5)
        assert isinstance(heavier, m.Body) and (heavier.mass, heavier.place.tolist()) == (3, [1, 2, 3])
    run = m.retitled({"title": "größe", "first": heavier, "lambda": [4, 5]}, "?")
    assert (run.title, run.first.mass, run.lambda_.tolist()) == ("größe?", 3, [4, 5])
    assert m.retitled(pickle.loads(pickle.dumps(run)), Path("a/b")).title == "größe?a/b"
    with pytest.raises(TypeError, match="no field `place`"):
        m.heavier({"mass": 1}, 2)
    with pytest.raises(TypeError):
        m.heavier(Planet(2, [1, 2]), 2)
    with pytest.raises(ValueError, match="null"):
        m.retitled(run, "a\0b")


def test_an_array_of_structs_has_an_array_for_each_field(t):
    records = np.array([(1, (2, 3)), (4, (5, 6))], dtype=[("x", "f8"), ("cell", "i4", 2)])
    columns = {"x": [1, 4], "cell": records["cell"]}
    for points in (records, columns, [t.Point(1, [2, 3]), {"x": 4, "cell": [5, 6]}]):
        moved = t.moved(points, 0.5)
        assert (moved.x.tolist(), moved.cell.tolist()) == ([1.5, 4.5], [[2, 3], [5, 6]])
    for cell in ([[2, 3]], [[1], [2]]):
        with pytest.raises(saccade.RunError, match="cell"):
            t.moved({"x": [1, 4], "cell": cell}, 0)
    waves = t.switched(pd.DataFrame({"amplitude": [1j, 2], "is_on": [True, False]}))
    assert (waves.amplitude.tolist(), waves.is_on.tolist()) == ([1j, 2], [False, True])
    assert t.switched({"amplitude": 1j, "is_on": True}) == (1j, False)


def test_a_typedef_is_its_representation(t):
    assert t.reversed([[1, 2, 3], [4, 5, 6]]).tolist() == [[4, 5, 6], [1, 2, 3]]
    with pytest.raises(saccade.RunError, match="colour"):
        t.reversed([[1, 2]])


def test_out_takes_the_result(m):
    a = np.arange(400.0 * 300).reshape(400, 300)
    for out in (np.empty_like(a), np.empty(a.shape, order="F"), np.empty((800, 300))[::2]):
        scaled, total = m.scale(a, 2, out=(out, None))
        assert scaled is out and (out == 2 * a).all() and total == a.sum()
    out = np.zeros(3)
    with pytest.raises(ValueError, match="shape"):
        m.set_first(np.ones(4), 1, out=out)
    with pytest.raises(TypeError, match="dtype"):
        m.set_first(np.ones(3), 1, out=out.astype(np.float32))
    with pytest.raises(ValueError, match="read-only"):
        m.set_first(np.ones(3), 1, out=np.broadcast_to(out, 3))
    assert not out.any()


def test_an_update_of_out_touches_only_what_it_changes(m):
    def resident_pages():
        return int(Path("/proc/self/statm").read_text().split()[1])

    a, pages = np.zeros(30_000_000), resident_pages()
    assert m.set_first(a, 9, out=a) is a and a[:2].tolist() == [9, 0]
    assert resident_pages() - pages < 2000


def test_out_may_overlap_the_arguments_in_any_way(t):
    a, b = np.ones(4), np.zeros(4)
    t.swapped(a, b, out=(a, b))
    assert (a.tolist(), b.tolist()) == ([0] * 4, [1] * 4)
    assert t.running(b, b, out=b).tolist() == [1, 2, 2, 2]
    a = np.arange(5.0)
    assert t.running(a[1:], a[:-1], out=a[1:]).tolist() == [1, 2, 4, 6]
    a = np.arange(3.0)
    _, second = t.both(a, out=(a, None))
    assert (a.tolist(), second.tolist()) == ([7] * 3, [-1, 1, 2])
    a = np.arange(4.0)
    t.rest(a, out=a[:3])
    assert a.tolist() == [1, 2, 3, 3]


def test_signatures_and_help(m):
    signature = inspect.signature(m.matmul)
    assert list(signature.parameters) == ["a", "b", "out"]
    assert str(inspect.signature(m.pick)) == "(a: NDArray[numpy.float64], i: int) -> float"
    assert "The matrix product." in pydoc.plain(pydoc.render_doc(m.matmul))
    assert "FUNCTIONS" in (page := pydoc.plain(pydoc.render_doc(m))) and "pick(a: " in page


def test_an_error_names_the_calls(t):
    with pytest.raises(saccade.RunError, match=r"types\.sac:\d+:\d+: error: .*\n  in `inner`, called at \S+:\d+:57$"):
        t.outer([1, 2], 2)
