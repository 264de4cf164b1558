"""Fit a logistic regression with `scipy.optimize.minimize`, on a SaC objective that gives its own gradient.

python logistic.py [SAMPLES]
"""

import sys

import numpy as np
from scipy.optimize import minimize

import saccade

model = saccade.compile("""
use Array: all;
use Derivative: all;
use Math: all;

double surprise(double margin) { return log1p(exp(-margin)); }

double loss(double[d] w, double[n,d] samples, double[n] labels)
{
    return sum({ [i] -> surprise(labels[i] * sum(samples[i] * w)) | [i] < [n] }) + 0.5 * sum(w * w);
}

double, double[d] lossAndGradient(double[d] w, double[n,d] samples, double[n] labels)
{
    value, slope = grad(v -> loss(v, samples, labels), w);
    return (value, slope);
}
""")


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 20000
    random = np.random.RandomState(1)
    truth = np.array([2.0, -1.0, 0.5, 0.25, 1.5])
    samples = random.standard_normal((count, len(truth)))
    labels = np.sign(samples @ truth + random.logistic(size=count))
    fit = minimize(model.lossAndGradient, np.zeros_like(truth), args=(samples, labels), jac=True, method="L-BFGS-B")
    print("converged:", fit.success)
    print("weights:", " ".join(f"{weight:.2f}" for weight in fit.x))


if __name__ == "__main__":
    main()
