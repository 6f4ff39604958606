"""The warnings that go with results: what is unproved, why, and what to try."""

import math
from collections.abc import Iterator

from certglm.checks import name_columns
from certglm.notices import Note
from certglm.result import CertglmWarning, NotProvedWarning, Result, Status
from certglm.solvers.prepare import Prepared
from certglm.subset.provable import provable_ridge
from certglm.subset.search import Search
from certglm.subset.tree import Size


def advice(result: Result, prepared: Prepared, tol: float) -> str:
    """Why a result is not `optimal`, and what to try."""
    if result.separating:
        return (
            f"no best model exists: {name_columns(result.separating, prepared.names)} can fit some "
            "rows perfectly (separation), so the coefficients grow without limit. "
            "Set alpha > 0, or finite bounds"
        )
    left = f"a gap of {result.gap:.3g}" if result.gap > tol else "the runners-up not proved"
    if result.status == Status.INTERRUPTED:
        return f"interrupted with {left}. This is the best model so far; run again to prove it"
    if result.status == Status.TIME_LIMIT:
        return (
            f"the time limit came with {left}. This is the best model so far; "
            "raise time_limit, tol or alpha, or lower k"
        )
    if result.status == Status.ITERATION_LIMIT:
        return f"progress ended with {left}. Raise tol or alpha, or rescale the columns"
    return (
        f"rounding error leaves {left}, since columns are nearly dependent or the fit is nearly "
        "perfect. Raise tol or alpha, or remove near-duplicate columns"
    )


def _hopeless_advice(search: Search, size: Size) -> str:
    alpha = provable_ridge(search.model, search.loss, search.features, size, search.crew)
    ridge = f"set alpha={alpha:g}, which a quick trial proved" if alpha else "set alpha > 0"
    return (
        f"with {search.features.members.size:,} columns and no ridge or finite bounds, a proof "
        "would have to try every support, and there are too many for the time limit. This model "
        f"comes from local search. For a proof, {ridge}; or give finite bounds, the tighter the "
        "better; or lower k"
    )


def _kinds(size: Size, result: Result) -> Iterator[str]:
    """The kinds of warning that a result calls for."""
    if result.separating:
        yield "separated"
    elif result.status != Status.OPTIMAL:
        yield result.status if size.trees else "hopeless"
    if result.redundant:
        yield "redundant"
    if size.pool.within < math.inf and len(result.ranking) == size.pool.objective.size:
        yield "full"


def notes_on(
    search: Search, prepared: Prepared, sizes: dict[int, tuple[Size, Result]]
) -> list[Note]:
    """One warning of each kind, about the least k that it concerns."""
    concerned: dict[str, list[int]] = {}
    for k, (size, result) in sizes.items():
        for kind in _kinds(size, result):
            concerned.setdefault(kind, []).append(k)

    notes: list[Note] = []
    for kind, (k, *larger) in concerned.items():
        size, result = sizes[k]
        if kind == "redundant":
            columns = name_columns(result.redundant, prepared.names)
            message = f"redundant beside the other chosen columns, and so set to 0: {columns}"
        elif kind == "full":
            message = (
                f"the ranking is full at {len(result.ranking):,}; raise n_best or lower within"
            )
        elif kind == "hopeless":
            message = _hopeless_advice(search, size)
        else:
            message = advice(result, prepared, size.pool.tol)
        category = CertglmWarning if kind in ("redundant", "full") else NotProvedWarning
        others = f" (and {len(larger)} larger)" if larger else ""
        notes.append((category, f"k={k}{others}: {message}."))
    return notes
