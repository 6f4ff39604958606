"""Replay a tree, and so prove that every support of k features costs at least a given level.

At every step, each support that might cost less is in some node on the stack. So the proof is
complete when the stack is empty. Smaller supports need no thought: each lies within one of k.
"""

from collections.abc import Iterable
from copy import copy
from itertools import islice
from typing import NamedTuple

import numpy as np

from certglm.checker.bowls import Bowls
from certglm.checker.formulas import EPSILON, require
from certglm.checker.planes import fit_reaches, gains, planes
from certglm.checker.problem import Problem
from certglm.checker.squares import MOST_COLUMNS, Squares
from certglm.checker.stream import Stream
from certglm.formats.archive import BadFile
from certglm.formats.steps import BOWL, DEFER, FIT, LEAF, POINT, SPLIT, TAKE

_MOST_BYTES, _BYTES_PER_ITEM = 2**29, 256
_MOST_COEFFICIENTS = 10_001


class Node(NamedTuple):
    """The supports within `allowed`, a mask, that use a member of each of the disjoint `sets`."""

    allowed: np.ndarray
    sets: tuple[frozenset[int], ...]


def _bytes_of(node: Node | None) -> int:
    if node is None:
        return _BYTES_PER_ITEM
    return node.allowed.size + _BYTES_PER_ITEM * (
        1 + len(node.sets) + sum(map(len, node.sets)) // 4
    )


class Replay:
    """Supports in `ranked` need only reach `floor`. None on the stack is a node that is proved."""

    def __init__(
        self, problem: Problem, squares: Squares | None, k: int, floor: float, level: float
    ) -> None:
        self.problem, self.squares, self.floor, self.level = problem, squares, floor, level
        self.k, self.ranked = min(k, int(problem.features.sum())), set[bytes]()
        self.bowls: Bowls | None = None
        self.n_leaves, self._fitted = 0, set[bytes]()
        n_terms = self.k + np.bincount(problem.feature).max() + problem.y.shape[1]
        self._sum_error = (n_terms + 8) * EPSILON  # of the gains of a support
        # Bounds on coefficients only raise a cost, and without them Newton needs just one step.
        self._unbounded = copy(problem)
        self._unbounded.upper = np.full(problem.upper.size, np.inf)
        self._unbounded.lower = -self._unbounded.upper

    def key(self, columns: np.ndarray) -> bytes:
        """Names the set of features that the columns belong to."""
        features = np.unique(self.problem.feature[columns])
        return features[self.problem.features[features]].tobytes()

    def _level_of(self, key: bytes) -> float:
        return self.floor if key in self.ranked else self.level

    def split(self, node: Node, features: frozenset[int]) -> list[Node | None]:
        """A support uses none of the features, or one. Forgetting a set only widens a child."""
        rest = node.allowed.copy()
        rest[list(features)] = False
        others = tuple(members for members in node.sets if members.isdisjoint(features))
        return [Node(rest, node.sets), Node(node.allowed, (*others, features))]

    def _members(self, node: Node) -> list[list[int]] | None:
        """The allowed members of each set; None if the node plainly holds no support."""
        sets = [[feature for feature in members if node.allowed[feature]] for members in node.sets]
        return sets if all(sets) and len(sets) <= self.k <= np.count_nonzero(node.allowed) else None

    def plane(self, node: Node, columns: np.ndarray, coef: np.ndarray) -> Node | None:
        """What the plane at these coefficients, with the intercept refitted, leaves of a node."""
        problem = self.problem
        is_intercept = (columns == columns[0]) & problem.has_intercept
        found = islice(planes(problem, columns, coef, is_intercept), 4)
        if (plane := next((plane for plane in found if plane.gain < np.inf), None)) is None:
            return node
        others = problem.always[problem.always != columns[0]]
        columns = np.concatenate([others, problem.columns_of(node.allowed)])
        error = plane.error * problem.norm[columns, None]
        each = gains(problem, columns, problem.products(columns, plane.slope), error).sum(1)
        return self._screen(node, plane.height, plane.gain, columns, each)

    def bowl(self, node: Node, used: np.ndarray, coef: np.ndarray) -> Node | None:
        """What the bowl around these coefficients leaves of a node."""
        if self.bowls is None:
            raise BadFile("a step needs a transfer, and its claim has none")
        columns = np.concatenate([self.problem.always, self.problem.columns_of(node.allowed)])
        height, each = self.bowls.at(used, coef, columns)
        return self._screen(node, height, 0.0, columns, each)

    def _screen(
        self, node: Node, height: float, spent: float, columns: np.ndarray, each: np.ndarray
    ) -> Node | None:
        """Every model costs at least `height`, less `spent` and the gain of each of its columns."""
        if (sets := self._members(node)) is None:
            return None
        gain = np.bincount(self.problem.feature[columns], each, node.allowed.size)

        # The support that gains most has each set's best member, and the best of the rest.
        leaders, slots = [members[gain[members].argmax()] for members in sets], self.k - len(sets)
        is_rest = node.allowed.copy()
        is_rest[leaders] = False
        rest = np.append(np.sort(gain[is_rest])[::-1], -np.inf)
        total = spent + gain[-1] + gain[leaders].sum() + rest[:slots].sum()
        room = self.level - (height - total * (1 + self._sum_error))
        if not 0 < room < np.inf:
            return None if room <= 0 else node
        # A feature outside that support must displace the last of the rest, or its set's leader.
        price = np.full(gain.size, rest[slots - 1] if slots else np.inf)
        for members, leader in zip(sets, leaders):
            price[members] = min(price[leader], gain[leader])
        is_needed = is_rest & (gain - rest[slots] >= room)  # the runner-up would take its place
        for members in sets:
            is_needed[members] = False
        needed = (frozenset([feature]) for feature in np.flatnonzero(is_needed).tolist())
        return Node(node.allowed & ~(price - gain >= room), (*node.sets, *needed))

    def fit(self, node: Node, columns: np.ndarray, coef: np.ndarray) -> Node | None:
        """Bound all models on the features of these columns, starting from these coefficients."""
        problem, is_listed = self.problem, np.zeros(node.allowed.size, bool)
        is_listed[problem.feature[columns]] = is_listed[-1] = True
        start, fitted = np.zeros((is_listed.size, coef.shape[1])), problem.columns_of(is_listed)
        start[columns], key = coef, self.key(columns)
        require(start[fitted].size <= _MOST_COEFFICIENTS, "a fit has too many coefficients")
        if not fit_reaches(problem, fitted, start[fitted], self._level_of(key)):
            return node
        if not (node.allowed & ~is_listed).any():
            return None
        if len(key) == 8 * self.k:  # one support, which a leaf may list
            self._fitted.add(key)
            require(len(self._fitted) * (len(key) + _BYTES_PER_ITEM) < _MOST_BYTES, "too many fits")
        return node

    def _reaches(self, columns: np.ndarray) -> bool:
        """Whether all models on the columns have been bounded, or least squares can do it now."""
        squares, is_small = self.squares, columns.size <= MOST_COLUMNS
        if squares and is_small and squares.reaches(columns, self.level):
            return True
        key, start = self.key(columns), np.zeros((columns.size, 1))
        return key in self._fitted or bool(
            squares
            and is_small
            and fit_reaches(self._unbounded, columns, start, self._level_of(key))
        )

    def is_proved(self, node: Node) -> bool:
        """A leaf is empty, or is bounded as a whole, or has few enough supports to list."""
        if (sets := self._members(node)) is None:
            return True
        problem, is_fixed = self.problem, np.zeros(node.allowed.size, bool)
        is_fixed[[members[0] for members in sets if len(members) == 1]] = True
        slots, is_free = self.k - int(np.count_nonzero(is_fixed)), node.allowed & ~is_fixed
        fixed = np.concatenate([problem.always, problem.columns_of(is_fixed)])
        free = problem.columns_of(is_free)
        choices: Iterable[np.ndarray]
        if slots == 0:
            return self._reaches(fixed)
        is_scanned = slots < free.size == np.count_nonzero(is_free) and fixed.size <= MOST_COLUMNS
        if (
            self.squares
            and is_scanned
            and (slots == 1 or (slots == 2 and free.size <= MOST_COLUMNS))
        ):
            choices = self.squares.doubtful(fixed, free, slots, self.level)
        elif slots == 1:
            choices = (free[problem.feature[free] == one] for one in np.flatnonzero(is_free))
        else:
            return self._reaches(np.concatenate([fixed, free]))
        return all(self._reaches(np.concatenate([fixed, choice])) for choice in choices)

    def _children(
        self, stream: Stream, kind: int, count: int, node: Node | None
    ) -> list[Node | None]:
        """The nodes that take this one's place, the last on top."""
        if kind in (TAKE, SPLIT):
            columns = stream.checked(np.array([count])) if kind == TAKE else stream.columns(count)
            features = frozenset(self.problem.feature[columns].tolist())
            return [None, None] if node is None else self.split(node, features)
        if kind in (POINT, FIT, BOWL):
            hint = stream.coefficients(count) if kind == BOWL else stream.hint(count)
            step = {POINT: self.plane, FIT: self.fit, BOWL: self.bowl}[kind]
            return [None if node is None else step(node, *hint)]
        require(kind == LEAF, "a tree ends before its leaves cover every support")
        self.n_leaves += 1
        if node is not None and not self.is_proved(node):
            raise BadFile(f"leaf {self.n_leaves} is not proved to cost at least {self.level:.10g}")
        self._fitted.clear()
        return []

    def run(self, stream: Stream, known: float) -> None:
        """`known` is a bound that every model is already proved to have."""
        stack, held = [None if self.level <= known else Node(self.problem.features, ())], 0
        while stack:
            (kind, count), node = stream.step(), stack.pop()
            if kind == DEFER:
                stack.insert(max(len(stack) - count, 0), node)
                continue
            children = self._children(stream, kind, count, node)
            stack += children
            held += sum(map(_bytes_of, children)) - _bytes_of(node)
            require(held < _MOST_BYTES, "the tree is too deep to check")
