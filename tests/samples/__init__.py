"""Files as each version of the formats wrote them. Never rewrite one: add the next version's."""

from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent

# Whole numbers, so that the data are the same on every machine.
_NOISE = (np.arange(1, 481).reshape(40, 12) ** 3 % 101 - 50) / 32
X = _NOISE + np.roll(_NOISE, 1, axis=1)
Y = 1.0 * (X[:, ::2].sum(axis=1) + np.arange(40) * 7 % 11 > 5)

PROBLEMS = {"squared": {"k": 5}, "logistic": {"k": 3, "loss": "logistic", "alpha": 0.05}}
#: By the name of their files, which ends in the version.
STORED = {f"{name}-1": problem for name, problem in PROBLEMS.items()} | {
    "logistic-2": PROBLEMS["logistic"] | {"bounds": (-0.5, 0.5)}
}
