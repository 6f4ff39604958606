"""Read and rewrite certificates, from the description in docs/certificates.md alone."""

import json
import zipfile
from dataclasses import dataclass

import numpy as np

LEAF, DEFER, TAKE, SPLIT, POINT, FIT, MODEL, BOWL = range(8)
#: Stands for a claim's transfer, which has numbers and no word.
TRANSFER = -1


@dataclass
class Step:
    kind: int
    count: int = 0
    columns: object = ()
    numbers: object = ()


def read(path):
    with zipfile.ZipFile(path) as archive:
        header = json.loads(archive.read("header.json"))
        words = iter(np.frombuffer(archive.read("words"), f"<u{header['word_bytes']}").tolist())
        numbers = iter(np.frombuffer(archive.read("numbers"), "<f8"))
    steps, claims, size = [], iter(header["claims"]), header["problem"]["shape"][1] + 1
    for count, kind in (divmod(word, 8) for word in words):
        if kind != MODEL and steps[-1].kind == MODEL and next(claims)["transfer"]:
            steps.append(Step(TRANSFER, numbers=np.fromiter(numbers, float, 2 * size + 3)))
        n_numbers = (kind >= POINT) * (count + 1) * len(header["origin"]) + (kind == MODEL)
        columns = np.fromiter(words, int, count * (kind >= SPLIT))
        steps.append(Step(kind, count, columns, np.fromiter(numbers, float, n_numbers)))
    return header, steps


def write(path, header, steps, compression=zipfile.ZIP_STORED):
    worded = [step for step in steps if step.kind != TRANSFER]
    words = [word for step in worded for word in (step.kind + 8 * step.count, *step.columns)]
    numbers = [number for step in steps for number in step.numbers]
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr("header.json", json.dumps(header))
        archive.writestr("words", np.array(words, f"<u{header['word_bytes']}").tobytes())
        archive.writestr("numbers", np.array(numbers, "<f8").tobytes())


def claim_falsely(header, steps, bound):
    """Claim the bound for the model with no features, so that only the tree stands in the way."""
    header["claims"][0].update(optimal=False, lower_bound=bound, others_bound=bound)
    steps[0] = Step(MODEL, numbers=[*np.zeros(len(header["origin"])), 1e300])
