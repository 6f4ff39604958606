"""What a certificate claims, and whether it is so."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import scipy.sparse as sparse

from certglm.backend.blas import one_blas_thread
from certglm.checker.bowls import Bowls
from certglm.checker.formulas import EPSILON, require
from certglm.checker.planes import objective, planes
from certglm.checker.problem import Problem
from certglm.checker.squares import Squares
from certglm.checker.stream import Stream
from certglm.checker.tree import Replay
from certglm.design.placement import on_host
from certglm.formats.archive import BadFile, open_archive
from certglm.formats.fingerprint import fingerprint
from certglm.formats.steps import MODEL

_MOST_MODELS = 10**6
_STATED = (
    *("shape", "loss", "loss_parameters", "own_loss", "alpha", "bounds", "fit_intercept"),
    *("groups", "include"),
)


@dataclass(frozen=True, eq=False)
class Model:
    """A feasible model, and its recomputed objective. `coef` belongs to the `support`'s columns."""

    support: np.ndarray
    coef: np.ndarray
    intercept: Any
    objective: float


@dataclass(frozen=True, eq=False)
class Claim:
    """No model of at most k features costs under `lower_bound`, and `models[0]` costs `objective`.

    No support of k features but those of `models` has a model under `others_bound`.
    """

    k: int
    objective: float
    lower_bound: float
    gap: float
    optimal: bool
    others_bound: float = field(repr=False)
    models: tuple[Model, ...] = field(repr=False)
    n_leaves: int = field(repr=False)


@dataclass(frozen=True, eq=False)
class Verdict:
    """What a certificate proves. The numbers are those of its largest k.

    Attributes:
        valid: Whether all that it claims is proved. If not, the fields after `reason` say nothing.
        reason: Why not; None if it is valid.
        optimal: Whether the gap is within `problem["tol"]`. A run that stopped early can be valid.
        problem: What the proof is about: the loss, alpha, bounds, groups, tolerance and so on.
        claims: One for each k, in ascending order.
    """

    valid: bool
    reason: str | None = None
    k: int = 0
    objective: float = np.inf
    lower_bound: float = 0.0
    gap: float = 1.0
    optimal: bool = False
    problem: dict[str, Any] = field(default_factory=dict, repr=False)
    claims: tuple[Claim, ...] = field(default=(), repr=False)

    def __bool__(self) -> bool:
        return self.valid


def _read_model(
    stream: Stream, problem: Problem, k: int, floor: float
) -> tuple[Model, float, float]:
    """The model; the most that its objective can be; and the divisor of its relative gap."""
    kind, count = stream.step()
    require(kind == MODEL, "a model is missing, or a tree has a leaf too many")
    (columns, coef), stated = stream.coefficients(count), float(stream.numbers(1)[0])
    require(np.unique(columns).size == columns.size, "a model lists a column twice")
    require(np.unique(problem.feature[columns]).size <= k + 1, f"a model has over {k} features")
    is_within = (problem.lower[columns, None] <= coef) & (coef <= problem.upper[columns, None])
    require(is_within.all(), "a model breaks the bounds on its coefficients")

    block, shifted = problem.block(columns), coef.copy()
    shifted[0] += problem.shift[columns] @ coef - problem.y_shift
    actual, u = objective(problem, columns, block, shifted), problem.offset + block @ shifted
    _, slope, root = problem.loss.derivatives(problem.y, u)
    slope, curvature = problem.weight * abs(slope), problem.weight * (root**2).sum(1)
    blur = 2 * EPSILON * (abs(problem.offset) + abs(block) @ abs(shifted))
    most = actual + float((slope * blur + curvature * blur**2).sum())
    # No model can show an objective under `dust`, which is all there is when y is constant.
    dust = float(
        (curvature * (8 * EPSILON * (abs(u + problem.y_shift) + problem.grain)) ** 2).sum()
    )
    divisor = max(actual, floor)
    require(
        actual <= stated + 1e-5 * divisor + 8 * (most - actual) + dust < np.inf,
        f"a model's objective is {actual:.10g}, which is worse than the {stated:.10g} claimed",
    )
    rows = coef if coef.shape[1] > 1 else coef[:, 0]
    return Model(columns[1:], rows[1:], rows[0], actual), most - dust, divisor


def _claims(header: dict[str, Any], stream: Stream, problem: Problem) -> Iterator[Claim]:
    """From the largest k down, so that each bound also holds for those that follow."""
    squares, known, larger = Squares(problem) if problem.is_squared else None, 0.0, np.inf
    null = planes(problem, *stream.origin(), np.array([problem.has_intercept]))
    floor = 1e-10 * max(0.0, *(plane.height - plane.gain for plane in islice(null, 4)))
    counts = [claim["n_models"] for claim in header["claims"]]
    require(min(counts) > 0 and sum(counts) <= _MOST_MODELS, "it lists no model, or too many")
    for claim, count in zip(header["claims"], counts):
        k, bound, others = claim["k"], float(claim["lower_bound"]), float(claim["others_bound"])
        require(isinstance(k, int) and 0 <= k < larger, "the sizes are not in descending order")
        require(0 <= bound <= others < np.inf, "a bound is out of range")
        models, most, divisor = zip(*(_read_model(stream, problem, k, floor) for _ in range(count)))
        best = models[0].objective
        require(bound <= best, f"the bound {bound:.10g} is above the model's own objective")
        gap = 0.0 if most[0] <= bound else float(np.divide(most[0] - bound, divisor[0]))
        is_optimal = bool(claim["optimal"])
        require(not is_optimal or gap <= header["tol"], f"a gap of {gap:.3g} is called optimal")

        replay = Replay(problem, squares, k, bound, others)
        replay.ranked = {replay.key(model.support) for model in models}
        try:
            if claim.get("transfer"):
                replay.bowls = Bowls(problem, stream, k)
            replay.run(stream, known)
        except BadFile as error:
            raise BadFile(f"k={k}: {error}") from None
        yield Claim(k, best, bound, gap, is_optimal, others, models, replay.n_leaves)
        known, larger = max(known, bound), k
    stream.require_end()


def _require_same_data(stated: dict[str, Any], X: Any, *vectors: Any) -> None:
    """This only gives a clear reason early. No part of the proof relies on it."""
    shape = tuple(stated["shape"])
    require(shape == X.shape, f"the data differ: X has shape {X.shape}, not {shape!r:.40}")
    for name, digest in fingerprint(X, *vectors).items():
        require(digest or not stated["data"][name], f"it was made with {name}; pass the same one")
        require(digest == stated["data"][name], f"the data differ: it was made with another {name}")


def verify(
    path: str | os.PathLike[str],
    X: Any,
    y: Any,
    sample_weight: Any = None,
    offset: Any = None,
    loss: Any = None,
) -> Verdict:
    """Check a certificate from `certify` or `certify_path`, recomputing every bound from the data.

    `sample_weight` and `offset` are data too, so pass them if the search had them. `loss` is needed
    only for a loss of your own. A bad file raises nothing: the verdict gives the reason.
    """
    X, y, sample_weight, offset = map(on_host, (X, y, sample_weight, offset))
    X = X if sparse.issparse(X) else np.asarray(X)
    X = X if X.dtype.kind in "biuf" else X.astype(float)
    try:
        with (
            open_archive(path, "certificate") as (header, archive),
            np.errstate(all="ignore"),
            one_blas_thread(),  # the matrices are small and many
        ):
            _require_same_data(header["problem"], X, y, sample_weight, offset)
            stated = {name: header["problem"][name] for name in _STATED} | {"tol": header["tol"]}
            require(0 < stated["tol"] < 1, "the tolerance is out of range")
            problem = Problem(stated, X, y, sample_weight, offset, loss)
            claims = tuple(_claims(header, Stream(archive, header, problem), problem))[::-1]
    except BadFile as error:
        return Verdict(False, str(error))
    last = claims[-1]
    numbers = last.k, last.objective, last.lower_bound, last.gap, last.optimal
    return Verdict(True, None, *numbers, stated, claims)


def read_notes(path: str | os.PathLike[str]) -> Any:
    """The `certificate_notes` that were stored with a proof. Nothing about them is proved."""
    with open_archive(path, "certificate") as (header, _):
        return header["notes"]
