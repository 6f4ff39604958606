"""Turn a slice's tape into the words and numbers of a certificate."""

from typing import NamedTuple

import numpy as np

from certglm.backend.arrays import Floats, Ints
from certglm.backend.compile import entry
from certglm.formats.steps import DEFER, FIT, KINDS, LEAF, SPLIT, TAKE
from certglm.subset.tape import SHIFT, SUPPORT, TAPE_KINDS
from certglm.subset.task import Task


class Steps(NamedTuple):
    words: bytes
    numbers: bytes


def word_type(n_columns: int) -> str:
    return "<u2" if KINDS * (n_columns + 1) < 2**16 else "<u4"


@entry
def _transcribe(
    tape: Floats, first: Ints, members: Ints, outputs: int, n_intercepts: int
) -> tuple[Ints, Floats]:
    """Name columns in place of features, and leave the zeros out of points."""
    words, numbers = np.empty(int(tape[0]), np.int64), np.empty(int(tape[0]) * outputs)
    n_words, n_numbers, at, last_point = 0, 0, 1, 0
    while at < tape[0]:
        count, kind = divmod(int(tape[at]), TAPE_KINDS)
        features = tape[at + 3 : at + 3 + int(tape[at + 1])]
        coef = tape[at + 3 + features.size : at + 3 + features.size + int(tape[at + 2])]
        at += 3 + features.size + coef.size
        if kind == SHIFT:
            for output in range(coef.size):
                numbers[last_point + output] += coef[output]
            continue
        head, n_words = n_words, n_words + 1
        if kind == SPLIT and features.size == 1:
            kind, count = TAKE, members[first[int(features[0])]]
        elif kind == SPLIT:
            for feature in features:
                words[n_words], n_words = members[first[int(feature)]], n_words + 1
            count = features.size
        elif kind != LEAF and kind != DEFER:
            if kind == SUPPORT:
                kind = FIT
                features.sort()
            last_point, source = n_numbers, n_intercepts
            for output in range(outputs):
                numbers[n_numbers], n_numbers = coef[output] if source else 0.0, n_numbers + 1
            for feature in features:
                for column in members[first[int(feature)] : first[int(feature) + 1]]:
                    row, source = coef[source : source + outputs], source + outputs
                    if kind == FIT or row.any():
                        words[n_words], n_words, count = column, n_words + 1, count + 1
                        for value in row:
                            numbers[n_numbers], n_numbers = value, n_numbers + 1
        words[head] = kind + KINDS * count
    return words[:n_words], numbers[:n_numbers]


def transcribe(task: Task) -> Steps:
    model, (first, members, _) = task.model, task.features
    n_intercepts = model.n_outputs * model.has_intercept
    words, numbers = _transcribe(task.tape, first, members, model.n_outputs, n_intercepts)
    packed = words.astype(word_type(model.norm.size - 1))
    return Steps(packed.tobytes(), numbers.astype("<f8", copy=False).tobytes())
