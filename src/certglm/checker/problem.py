"""The problem that a certificate states, on the caller's data.

The intercept is one more column, the last. It is always in, and its bounds are 0 if none is fitted.
"""

from dataclasses import asdict
from functools import reduce
from typing import Any

import numpy as np
import scipy.sparse as sparse

from certglm.checker.formulas import EPSILON, WITH_ONE_PEAK, built_in, require, users_own

#: The most numbers in one dense matrix that a step may call for.
MOST_ENTRIES = 2**28
#: What rounding may leave of a column that depends on others: a share of its spread, and a share
#: of its stored values. docs/guarantees.md states this convention.
_DEPENDENCE, _STORAGE = 1e-13, 2 * EPSILON


def _loss_and_response(stated: dict[str, Any], loss: Any, y: Any) -> tuple[Any, Any]:
    name, parameters = stated["loss"], stated["loss_parameters"]
    if stated["own_loss"]:
        require(hasattr(loss, "slope"), f"{name!r:.60} is not a built-in loss; pass it as `loss`")
    if loss is not None:
        given = (loss, parameters) if isinstance(loss, str) else (loss.name, asdict(loss))
        require(given == (name, parameters), "the certificate is about another loss")
    return users_own(loss, y) if stated["own_loss"] else built_in(name, parameters, y)


def _limits(side: Any, none: float, n_columns: int) -> np.ndarray:
    values = [none if value is None else value for value in np.ravel(side).tolist()]
    return np.broadcast_to(np.array(values, float), n_columns)


def _with_ones(X: Any) -> Any:
    """A float64 copy, by columns."""
    if sparse.issparse(X):
        X = sparse.csc_array(sparse.hstack([X, np.ones((X.shape[0], 1))]), dtype=float)
        X.sum_duplicates()
        return X
    copy = np.ones((X.shape[0], X.shape[1] + 1), order="F")
    for top in range(0, len(X), 256):
        copy[top : top + 256, :-1] = X[top : top + 256]
    return copy


class Problem:
    """Minimise Σ weight · loss(y, X·coef + offset) + Σ ridge · coef² / 2 within the bounds."""

    def __init__(
        self, stated: dict[str, Any], X: Any, y: Any, weight: Any, offset: Any, loss: Any
    ) -> None:
        n, p = X.shape
        require(isinstance(stated["fit_intercept"], bool), "fit_intercept is not true or false")
        weight = np.ones(n) if weight is None else np.asarray(weight, float).reshape(n)
        require(weight.min() >= 0 and 0 < weight.sum() < np.inf, "the weights are not usable")
        rows, self.has_intercept = np.flatnonzero(weight), stated["fit_intercept"]
        self.loss, self.y = _loss_and_response(stated, loss, np.asarray(y).reshape(n)[rows])
        self.weight = weight[rows, None] / weight.sum()
        self.offset = np.zeros(self.y.shape)
        if offset is not None:
            self.offset += np.asarray(offset, float).reshape(n, -1)[rows]
        if rows.size < n:
            X = (sparse.csr_array(X) if sparse.issparse(X) else X)[rows]
        self.X = _with_ones(X)

        alpha, free = stated["alpha"] + 0.0, np.inf if self.has_intercept else 0.0
        self.ridge = np.append(np.full(p, alpha), 0)
        self.lower = np.append(_limits(stated["bounds"][0], -np.inf, p), -free)
        self.upper = np.append(_limits(stated["bounds"][1], np.inf, p), free)
        require(0 <= alpha < np.inf, "alpha is negative or infinite")
        require(self.lower.max() <= 0 <= self.upper.min(), "the bounds do not allow 0")

        self.is_squared = stated["loss"] == "squared" and not stated["own_loss"]
        self.has_one_peak = stated["loss"] in WITH_ONE_PEAK and not stated["own_loss"]
        self._centre(stated["loss"] in ("squared", "huber") and not stated["own_loss"])
        self._arrange_features(stated["groups"], stated["include"])
        if self.is_squared and rows.size > 2 * p + 4 and p <= 4096:
            self._reduce_rows()
        #: The worst relative rounding error of a sum over the rows.
        self.rounding = (self.y.size + 64) * EPSILON / 2

    def _centre(self, is_residual: bool) -> None:
        """Subtract constants, which the intercept makes up for, so that nothing cancels later."""
        X, weight = self.X, self.weight[:, 0]
        self.shift, self.y_shift = np.zeros(X.shape[1]), 0.0
        if is_residual:
            self.y, self.offset = self.y - self.offset, 0 * self.offset
        for _ in range(2 * self.has_intercept):
            shift = np.append((weight @ X)[:-1], 0)
            if sparse.issparse(X):  # only full columns, so that it stays sparse
                shift *= np.diff(X.indptr) == len(weight)
                X.data -= shift.repeat(np.diff(X.indptr))
            else:
                X -= shift
            y_shift = is_residual * weight @ self.y[:, 0]
            self.shift, self.y_shift, self.y = (
                self.shift + shift,
                self.y_shift + y_shift,
                self.y - y_shift,
            )
        self.mean = np.append((weight @ X)[:-1], 0) * self.has_intercept
        squares = weight @ X**2 if sparse.issparse(X) else np.einsum("i,ij,ij->j", weight, X, X)
        self.norm, stored = np.sqrt(squares), np.sqrt(squares + self.shift**2)
        is_in_range = (stored < 1e101) & (stored > 1e-101)
        is_in_range[stored == 0] = abs(X[:, stored == 0]).sum(0) == 0
        require(is_in_range.all(), "X holds NaN, infinity or a column on an extreme scale")
        self.noise = _DEPENDENCE + _STORAGE * stored / self.norm
        self.is_live = (self.norm > _STORAGE * stored) & (self.lower < self.upper)
        #: Rounding in a loss's formula acts like an error in u of this many epsilons, beyond |u|.
        self.grain = abs(self.y) if is_residual else np.ones(self.y.shape)

    def _arrange_features(self, groups: Any, include: Any) -> None:
        """A feature is a group's number. The columns that are always in get p, which is none."""
        p = self.norm.size - 1
        groups = list(range(p)) if groups is None else groups
        is_in_range = all(type(number) is int and 0 <= number < p for number in groups + include)
        require(is_in_range and len(groups) == p, "groups or include does not fit X's columns")
        self.feature = np.array([*groups, p])
        self.feature[include] = p
        self.always = np.flatnonzero((self.feature == p) & self.is_live)
        #: The features that can change a prediction.
        self.features = np.isin(np.arange(p + 1), self.feature[self.is_live & (self.feature < p)])

    def _reduce_rows(self) -> None:
        """Least squares depends on [X y] only through the triangle of its QR factorization."""
        X, size = (
            sparse.csr_array(self.X) if sparse.issparse(self.X) else self.X,
            self.norm.size + 1,
        )

        def add_rows(triangle: np.ndarray, top: int) -> Any:
            part = slice(top, top + 8 * size + 1024)
            rows = np.hstack([X[part].toarray() if sparse.issparse(X) else X[part], self.y[part]])
            return np.linalg.qr(np.vstack([triangle, rows * np.sqrt(self.weight[part])]), mode="r")

        triangle = reduce(add_rows, range(0, len(self.y), 8 * size + 1024), np.empty((0, size)))
        self.X, self.y = np.asfortranarray(triangle[:, :-1]), triangle[:, -1:]
        self.weight, self.offset, self.grain = np.ones((size, 1)), np.zeros((size, 1)), abs(self.y)

    def columns_of(self, features: np.ndarray) -> np.ndarray:
        """The columns that matter, of the features that a mask picks."""
        return np.flatnonzero(features[self.feature] & self.is_live)

    def block(self, columns: np.ndarray) -> np.ndarray:
        require(self.y.size * columns.size <= MOST_ENTRIES, "a step has too many columns to check")
        return self.X[:, columns].toarray() if sparse.issparse(self.X) else self.X[:, columns]

    def products(self, columns: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """X[:, columns]ᵀ · vectors."""
        if 4 * columns.size > self.norm.size:
            return np.asarray((self.X.T @ vectors)[columns])
        return np.asarray(self.X[:, columns].T @ vectors)
