"""The next working set, chosen from the gains of all of a node's features."""

import numpy as np

from certglm.backend.arrays import Floats, Ints, joined, largest
from certglm.backend.compile import kernel
from certglm.design.products import typical_entries
from certglm.subset.perspective.working_set import Relaxation
from certglm.subset.task import Node, Task, carried_over, columns_of

_NEAR_PRICE, _GROWTH = 0.9, 3
# Entries from which a read of all columns is worth avoiding by a reserve price.
_LONG_READ = 2**19


@kernel
def _merits(node: Node, relaxation: Relaxation, gains: Floats) -> tuple[Floats, Ints]:
    """The gains on one scale, with −1 for the features in use; and those features.

    A member of a required set need only beat the set's own price to enter.
    """
    penalty, merits, start = relaxation.penalty, gains.copy(), 0
    used, count = np.empty(penalty.usage.size, np.int64), 0
    for index, at in enumerate(relaxation.positions):
        if penalty.usage[index] > 0:
            used[count], merits[at] = node.features[at], -1.0
            count += 1
    for end in node.set_ends:
        own_price = 1e-6 * penalty.price[0]
        for at in range(start, end):
            own_price = max(own_price, gains[at] if merits[at] < 0 else 0.0)
        for at in range(start, end if own_price < penalty.price[0] else start):
            merits[at] *= penalty.price[0] / own_price
        start = end
    return merits, used[:count]


@kernel
def warm_start(
    task: Task, node: Node, relaxation: Relaxation, gains: Floats, kept: Ints
) -> tuple[Ints, Floats, float, float, float]:
    """A node's last five fields: the features in use, and the most promising among `kept`.

    Beyond a fixed few, only those near the price join. The best gain left out becomes the reserve.
    """
    iterate, price = relaxation.iterate, relaxation.penalty.price[0]
    merits, used = _merits(node, relaxation, gains)
    ranked, n_near = np.empty(kept.size), 0
    for index in range(kept.size):
        ranked[index] = merit = merits[np.uint64(kept[index])]
        n_near += merit > _NEAR_PRICE * price
    few = 2 * task.k + 8
    extra = max(min(n_near, _GROWTH * used.size + few), few)
    best, n_new = largest(ranked, extra + 1), 0
    has_reserve = extra < best.size and typical_entries(task.model.design, kept.size) > _LONG_READ
    reserve = max(ranked[best[extra]], 0.0) if has_reserve else 0.0
    for index in best[:extra]:
        best[n_new] = node.features[kept[index]]
        n_new += ranked[index] >= 0
    features = joined(used, best[:n_new])
    coef = carried_over(task, relaxation.features, iterate.coef, columns_of(task, features))
    return features, coef, iterate.step, price, reserve
