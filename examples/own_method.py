"""Add a method of your own, and compare it with `profile`.

python examples/own_method.py DATASET
"""

import sys

import numpy as np

import offkey


def quartiles(segment: offkey.Segment) -> np.ndarray:
    """How loud each of the 128 mel bands is in its quiet, usual and loud frames."""
    return np.percentile(segment.log_mel, [25, 50, 75], axis=0)


offkey.register("quartiles", quartiles)

if __name__ == "__main__":
    print(offkey.benchmark(sys.argv[1:], ["quartiles", "profile"]))
