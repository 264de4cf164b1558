"""One trial run of `saccade.tune`: times a call of the candidate, and prints enough of its results to compare them."""

import importlib
import os
import pickle
import time
from pathlib import Path

import numpy as np

SECONDS = 0.05
MOST_SAMPLES = 2000


def main() -> None:
    name, function_name, instance, inputs, threads = pickle.loads(Path(os.environ["SACCADE_CALL"]).read_bytes())
    library = importlib.import_module(name).__saccade__
    library.set_threads(threads)
    function, lent = library.functions[function_name], bytes(len(inputs))
    results = function._run(instance, inputs, lent)
    for result in results if isinstance(results, tuple) else [results]:
        elements = np.ravel(result)
        if elements.dtype.kind == "c":
            elements = elements.view(np.float64)
        if elements.dtype.kind == "f":
            # A small element may be a difference of large terms, so it is compared on the scale of the largest.
            scale = float(np.abs(elements[np.isfinite(elements)]).max(initial=0))
            print(scale)
            elements = 2 + elements / (scale or 1)
        # An odd step does not keep to a few columns.
        print(np.shape(result), *elements[:: elements.size // MOST_SAMPLES | 1].tolist(), sep="\n")
    times: list[float] = []
    while sum(times) < SECONDS:
        start = time.perf_counter()
        function._run(instance, inputs, lent)
        times.append(time.perf_counter() - start)
    print("seconds", min(times))


if __name__ == "__main__":
    main()
