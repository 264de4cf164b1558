"""Call functions written in the array language SaC on NumPy arrays.

>>> m = saccade.compile("use Array: all; double[n] twice(double[n] a) { return 2.0 * a; }")
>>> m.twice(numpy.arange(3.0))
array([0., 2., 4.])
"""

from importlib.metadata import version

from ._compiler import Options, compile, load
from ._errors import CompileError, CompileWarning, RunError
from ._magic import load_ipython_extension
from ._modules import profile, set_threads
from ._tuning import tune

__all__ = [
    "CompileError",
    "CompileWarning",
    "Options",
    "RunError",
    "compile",
    "load",
    "load_ipython_extension",
    "profile",
    "set_threads",
    "tune",
]
__version__ = version("saccade")
