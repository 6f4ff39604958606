"""Find and prove the best supports of each wanted size."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from certglm import checks
from certglm.design.spread import for_this_thread
from certglm.notices import Note
from certglm.result import Result
from certglm.subset.cluster.dispatch import Dispatcher
from certglm.subset.features import Setting
from certglm.subset.notes import notes_on
from certglm.subset.pool import new_pool
from certglm.subset.progress import Monitor
from certglm.subset.records import Records
from certglm.subset.report import Reporter
from certglm.subset.search import Search
from certglm.subset.threads import Threads
from certglm.subset.tree import Size

#: The most supports in a ranking, and how many `within` returns unless `n_best` says otherwise.
MOST_RANKED, DEFAULT_RANKED = 10_000, 1_000
#: The most coefficients in one model.
MOST_COEFFICIENTS = 10_000


class Ranking(NamedTuple):
    """How many supports are wanted, and how far from the best they may be."""

    length: int
    within: float

    @classmethod
    def of(cls, n_best: int | None, within: float | None) -> Self:
        default = 1 if within is None else DEFAULT_RANKED
        return cls(
            default if n_best is None else checks.whole_number("n_best", n_best, 1, MOST_RANKED),
            np.inf if within is None else checks.number("within", within, 0),
        )


def _new_size(setting: Setting, k: int, ranking: Ranking) -> Size:
    features, model = setting.features, setting.prepared.model
    n_columns = k
    if features.members.size > features.first.size - 1:
        widths = np.sort(np.diff(features.first[features.n_forced :]))[::-1]
        n_columns = features.n_forced + int(widths[: k - features.n_forced].sum())
    n_variables = (n_columns + model.has_intercept) * model.n_outputs
    if n_variables > MOST_COEFFICIENTS:
        raise ValueError(
            f"k allows models of {n_variables:,} coefficients; the limit is {MOST_COEFFICIENTS:,}"
        )
    limits = ranking.within, setting.tol, setting.prepared.floor
    return Size(k, new_pool(ranking.length, k, n_variables, *limits))


def best_subsets(
    wanted: Sequence[int],
    ranking: Ranking,
    monitor: Monitor,
    records: Records,
    client: Any,
    setting: Setting,
) -> tuple[list[Result], list[Note]]:
    if client is not None and setting.prepared.remote:
        raise ValueError(
            "a cluster's workers search on their CPUs, so client cannot take an X that is on a "
            "device. Pass a NumPy array or a SciPy matrix, with no device"
        )
    totals, crew = [setting.total(k) for k in wanted], setting.crew
    sizes = [_new_size(setting, total, ranking) for total in sorted(set(totals))]
    search = Search(setting.prepared.model, setting.prepared.loss, setting.features, sizes, crew)
    least_k = dict(zip(reversed(totals), reversed(wanted)))

    def record(size: Size) -> None:
        objective, bound = float(size.pool.objective.min()), max(search.bound_of(size), 0.0)
        if objective < np.inf:
            gap = setting.prepared.gap(objective, bound)
            monitor.record(least_k[size.k], objective, bound, gap, size.nodes)

    search.on_change = record
    within = ranking.within if ranking.within < np.inf else None
    options = {"k": list(wanted), "tol": setting.tol, "n_best": ranking.length, "within": within}
    records.begin(search, setting, options)
    cluster = None if client is None else Dispatcher(client, search)
    search.run((cluster or Threads(search)).serve, setting.time_limit, is_remote=bool(cluster))
    outcomes, bound = {}, 0.0
    with for_this_thread(search.model.design, crew) as design:
        reporter = Reporter(setting, search.model._replace(design=design, stop=crew.abort))
        for size in reversed(sizes):  # a bound for a larger size holds for the smaller ones
            bound = max(bound, search.bound_of(size))
            outcomes[size.k] = size, reporter.result(size, bound)
    by_k = {k: outcomes[total] for k, total in zip(wanted, totals)}
    notes = records.end(search, setting, by_k) + notes_on(search, setting.prepared, by_k)
    results = [monitor.with_history(k, result) for k, (_, result) in by_k.items()]
    return results, notes + (cluster.notes() if cluster else [])
