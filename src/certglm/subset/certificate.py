"""Write a certificate: the problem, the models, and the tree that proves each size's bound."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from certglm.backend.arrays import EPSILON
from certglm.formats.archive import write_archive
from certglm.formats.steps import KINDS, LEAF, MODEL
from certglm.notices import Note
from certglm.result import CertglmWarning, Result, Status
from certglm.solvers.model import Model
from certglm.subset.features import Setting
from certglm.subset.journal import Journal
from certglm.subset.methods import PERSPECTIVE
from certglm.subset.search import Search
from certglm.subset.transcript import Steps, word_type
from certglm.subset.tree import Size, Tree

# The checker rounds in its own way, so a claim gives up this share of the tolerance, and the
# tolerance is at least what rounding calls for: a constant, and a multiple of the rows.
_SLACK, _LEAST_TOL, _LEAST_TOL_PER_ROW = 0.1, 1e-9, 200 * EPSILON
# That share and the search's own, which a ranking gives up from its cutoff.
_RANKING_SLACK = 0.97


class _Section(NamedTuple):
    claim: dict[str, Any]
    size: Size
    result: Result
    tree: Tree | None  # None if the claim follows from a larger size's, or from losses being ≥ 0


def _cancellation(model: Model, size: Size) -> float:
    """What the checker charges the best model for rounding, if its terms cancel one another."""
    if not size.best_fit:
        return 0.0
    (columns, fitted), n = size.best_fit, model.y.size
    terms = abs(fitted.coef) @ model.magnitude[columns].repeat(model.n_outputs)
    slope = np.sqrt((fitted.point.slope.reshape(-1, n) ** 2 / model.weight).sum())
    # Where the search itself was left in doubt, Newton's steps are poor too.
    factor = 3 if size.is_exhausted or not size.is_finished else 100
    return float(factor * (model.offset.size + 128) * EPSILON / 2 * terms * slope)


def _sections(
    search: Search, setting: Setting, tol: float, outcomes: dict[int, tuple[Size, Result]]
) -> Iterator[_Section]:
    """From the largest size down, as a bound for one holds for the smaller ones."""
    known, prepared = 0.0, setting.prepared
    for k, (size, result) in reversed(outcomes.items()):
        pool, ranking, rounding = size.pool, result.ranking, _cancellation(search.model, size)
        tree = max(size.trees, key=lambda tree: (tree.is_exhaustive, tree.bound), default=None)
        slack = max(_SLACK * tol * max(result.objective, pool.floor), rounding)
        own = tree.bound * (1 - search.error) if tree else 0.0
        bound = others = max(min(result.lower_bound - slack, max(own - slack, known)), 0.0)
        if size.is_exhausted and (pool.objective.size > 1 or pool.within < np.inf):
            cutoff = float(pool.cutoff[0]) if pool.cutoff[0] < np.inf else ranking[-1].objective
            others = max(cutoff - max(_RANKING_SLACK * tol * max(cutoff, pool.floor), slack), bound)
        is_within = prepared.gap(result.objective + rounding / 16, bound) <= tol
        tree = tree if others > known else None
        claim = {
            "k": k,
            "optimal": result.status == Status.OPTIMAL and is_within,
            "lower_bound": bound,
            "others_bound": others,
            "n_models": len(ranking),
            "transfer": bool(size.transfer and tree and tree.method is PERSPECTIVE),
        }
        yield _Section(claim, size, result, tree)
        known = max(known, bound)


def write_certificate(
    path: Path,
    header: dict[str, Any],
    journal: Journal,
    search: Search,
    setting: Setting,
    outcomes: dict[int, tuple[Size, Result]],
) -> list[Note]:
    prepared, index = setting.prepared, journal.index()
    tol = max(setting.tol, _LEAST_TOL, _LEAST_TOL_PER_ROW * prepared.model.y.size)
    sections, words = (
        list(_sections(search, setting, tol, outcomes)),
        word_type(prepared.center.size),
    )
    leaf = Steps(np.array([LEAF], words).tobytes(), b"")

    def steps() -> Iterator[Steps]:
        for claim, size, result, tree in sections:
            for model in result.ranking:
                head = np.append(MODEL + KINDS * model.support.size, model.support)
                numbers = np.hstack([model.intercept, model.coef.ravel(), model.objective])
                yield Steps(head.astype(words).tobytes(), numbers.astype("<f8").tobytes())
            if size.transfer and claim["transfer"]:
                yield Steps(b"", size.transfer.flat().astype("<f8").tobytes())
            positions = index.get((size.k, tree.method.name), {}) if tree else {}
            yield from (part or leaf for part in journal.depth_first(positions))

    header = header | {
        "tol": tol,
        "origin": prepared.base_intercept.tolist(),
        "word_bytes": np.dtype(words).itemsize,
        "claims": [section.claim for section in sections],
    }
    members = {"words": (s.words for s in steps()), "numbers": (s.numbers for s in steps())}
    write_archive(path, "certificate", header, members)
    for claim, _, result, _ in reversed(sections):
        if result.status == Status.OPTIMAL and not claim["optimal"]:
            gap = prepared.gap(result.objective, claim["lower_bound"])
            message = (
                f"k={claim['k']}: the certificate proves only a gap of {gap:.3g}, since the chosen "
                "columns are nearly dependent. Raise tol or alpha, or remove near duplicates."
            )
            return [(CertglmWarning, message)]
    return []
