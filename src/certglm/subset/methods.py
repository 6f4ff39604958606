"""The three searches behind one interface, and which of them suit a problem."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from certglm.design.matrix import count_stored
from certglm.solvers.minorant import Minorant
from certglm.solvers.model import Model
from certglm.subset.drop import any_loss, least_squares, tableau
from certglm.subset.perspective import explore as perspective
from certglm.subset.task import Features, Node, Task

#: Multiply-adds that one core does in a second, to an order of magnitude.
WORK_PER_SECOND = 5e9


@dataclass(frozen=True)
class Method:
    """`explore(task, workspace, node, work_limit)` is one slice: a node in, open nodes out."""

    name: str
    explore: Callable[[Task, Any, Node, int], list[Node]]
    new_workspace: Callable[[Task, dict[str, Any], Minorant], Any] | None = None
    #: It is as likely to finish first as a search whose gap is this many times smaller.
    handicap: float = 1.0


PERSPECTIVE = Method("perspective", perspective.explore, perspective.new_workspace)
# Its nodes cost a small share of the others'.
LEAST_SQUARES = Method("least_squares", least_squares.explore, handicap=3.0)
ANY_LOSS = Method("any_loss", any_loss.explore)
METHODS = {method.name: method for method in (PERSPECTIVE, LEAST_SQUARES, ANY_LOSS)}


def has_perspective_bound(model: Model, features: Features) -> bool:
    """Without a ridge, a coefficient with an infinite bound has an infinite gain."""
    return model.alpha > 0 or bool(np.isfinite(model.upper - model.lower)[features.members].all())


def _fits_tableau(model: Model, features: Features) -> bool:
    size = features.members.size
    return size <= least_squares.MOST_VARIABLES and size * min(model.y.size, 2 * size) <= (
        least_squares.MOST_ENTRIES
    )


def drop_method(model: Model, features: Features) -> Method:
    is_simple = features.members.size == features.first.size - 1
    suits = model.is_quadratic and (is_simple or _fits_tableau(model, features))
    return LEAST_SQUARES if suits else ANY_LOSS


def has_drop_bound(model: Model, features: Features) -> bool:
    """Whether the fit on all columns is within reach, and not simply perfect."""
    size, is_tableau = features.members.size, drop_method(model, features) is LEAST_SQUARES
    most = tableau.MOST_INVERTED if is_tableau else any_loss.MOST_VARIABLES
    return size < model.y.size and (size + 1) * model.n_outputs <= most


def drop_work(model: Model, features: Features, k: int) -> float:
    """The work of the first drop bound or, where there is none, of trying every support."""
    n_features, size, n = features.first.size - 1, features.members.size, model.y.size
    is_tableau, outputs = drop_method(model, features) is LEAST_SQUARES, model.n_outputs
    if has_drop_bound(model, features):
        return 4.0 * size**3 if is_tableau else 8.0 * n * (size * outputs) ** 2
    width = size / n_features * outputs
    if not is_tableau:
        each = n * (400 * outputs + 2 * (k * width) ** 2) + 1e5
    elif size > n_features:
        each = width * size
    else:
        each = 1.0 if _fits_tableau(model, features) else k * min(n, _column_entries(model))
    choices, slots = n_features - features.n_forced, k - features.n_forced
    log_count = math.lgamma(choices + 1) - math.lgamma(slots + 1) - math.lgamma(choices - slots + 1)
    setup = n * size**2 if is_tableau and slots > 1 else 0
    return setup + each * math.exp(min(log_count, 200))


def _column_entries(model: Model) -> float:
    return count_stored(model.design) / model.norm.size + 8
