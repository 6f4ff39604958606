"""From users' arrays to a `Model`, and from its coefficients back to theirs."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sparse
from numpy.typing import ArrayLike

from certglm import checks
from certglm.backend.arrays import EPSILON, Floats, Ints
from certglm.backend.threads import Crew
from certglm.design.matrix import (
    INTERCEPT,
    ON_DEVICE,
    SPARSE,
    Design,
    as_design,
    dense_columns,
    remotes,
)
from certglm.design.moments import moments
from certglm.design.placement import placed
from certglm.design.remote import Remote
from certglm.losses import Loss, Squared, resolve
from certglm.losses.audit import audit
from certglm.losses.compiled import compile_loss
from certglm.solvers.model import Model
from certglm.solvers.newton import refit
from certglm.solvers.outliers import MOST_CONTRAST, dwarfing_value

# A column counts as dependent on others if they leave less than this share of its spread,
# or less than a few roundings of its stored values.
_DEPENDENCE, _STORAGE_NOISE = 1e-13, 2 * EPSILON
# A relative gap's divisor is at least this share of the null model's objective.
_FLOOR_SHARE = 1e-10
# Beyond these spreads, squares and their reciprocals leave the range of float64.
_LEAST_SPREAD, _MOST_SPREAD = 1e-100, 1e100
# A sparse column whose mean is this many times its spread is worth a centred copy of the values.
_FAR = 100.0

Bounds = tuple[ArrayLike | None, ArrayLike | None]


class Problem(NamedTuple):
    """A user's arguments, as given."""

    X: Any
    y: Any
    loss: str | Loss
    alpha: float
    bounds: Bounds | None
    fit_intercept: bool
    sample_weight: Any
    offset: Any
    device: Any = None


@dataclass(frozen=True)
class Prepared:
    """A model on centred columns, and what it takes to report in the user's terms."""

    model: Model
    loss: Loss
    names: list[Any] | None
    center: Floats
    base_intercept: Floats  # the user's intercept when all of the model's coefficients are 0
    floor: float
    remote: Remote | None  # keeps a matrix on a device alive

    def gap(self, objective: float, bound: float) -> float:
        return (objective - bound) / max(objective, self.floor) if objective > bound else 0.0

    def in_user_terms(self, columns: Ints, coef: Floats) -> tuple[Ints, Floats, Any]:
        """The real columns in ascending order, their coefficients, and the intercept."""
        skip, outputs = int(self.model.has_intercept), self.model.n_outputs
        rows, columns = coef.reshape(-1, outputs), columns[skip:]
        intercept = self.base_intercept - self.center[columns] @ rows[skip:]
        if skip:
            intercept += rows[0]
        order = columns.argsort()
        if outputs == 1:
            return columns[order], rows[skip:][order, 0], float(intercept[0])
        # A number added to every class changes no loss. Where it is free, the classes sum to 0.
        columns, rows, model = columns[order], rows[skip:][order], self.model
        is_free = (
            np.isinf(model.lower[columns]) & np.isinf(model.upper[columns]) & (not model.alpha)
        )
        rows[is_free] -= rows[is_free].mean(axis=1, keepdims=True)
        return columns, rows, intercept - intercept.mean()

    def spread_out(self, columns: Ints, coef: Floats) -> Floats:
        full = np.zeros((self.center.size, *coef.shape[1:]))
        full[columns] = coef
        return full


def _refuse_column(design: Design, column: int, rows: Ints, names: list[Any] | None) -> None:
    values = dense_columns(design, [column])[:, 0]
    where = checks.name_columns([column], names)
    if np.isfinite(values).all():
        raise ValueError(
            f"{where} of X varies on a scale outside {_LEAST_SPREAD:g} to {_MOST_SPREAD:g}; "
            "rescale it"
        )
    row = np.isfinite(values).argmin()
    found = "NaN" if np.isnan(values[row]) else "infinity"
    raise ValueError(f"X must be finite, but {where} holds {found} in row {rows[row]}")


def _centred(design: Design, center: Floats, norm: Floats) -> tuple[Design, Floats]:
    """The design with its centres, and the norms of the numbers that its products add up.

    Sparse products subtract the centre last, which cancels if it dwarfs the column's spread. Such
    a column has no zeros to keep, so its stored values are centred instead.
    """
    if design.layout == ON_DEVICE:
        center = remotes[design.remote].set_center(center, norm)
        return design._replace(center=center), np.hypot(norm, center) + abs(center)
    if design.layout != SPARSE:
        return design._replace(center=center), norm
    counts = np.diff(design.starts)
    is_far = (counts == design.n_rows) & (abs(center) > _FAR * norm) & (norm > 0)
    if is_far.any():
        values = design.values[: design.starts[-1]] - np.where(is_far, center, 0).repeat(counts)
        values.flags.writeable = False
        design, center = design._replace(values=values), np.where(is_far, 0, center)
    return design._replace(center=center), np.hypot(norm, center) + abs(center)


def _with_null_fit(model: Model) -> tuple[Model, Floats, float]:
    """Move the best lone intercept into the offset. Returns it, and the floor of the gap."""
    columns = np.full(int(model.has_intercept), INTERCEPT)
    null = refit(model, columns, np.zeros(columns.size * model.n_outputs))
    if not null.objective < _MOST_SPREAD**2:
        raise ValueError("the loss overflows before any column is used; rescale y or the offset")
    predictor = null.point.predictor
    # The cost of a relative change of `_FLOOR_SHARE` in the predictor: the floor for constant y.
    own_curvature = null.point.curvature[: model.y.size]
    jitter = float(own_curvature @ predictor[: model.y.size] ** 2) * _FLOOR_SHARE**2
    floor = max(_FLOOR_SHARE * null.objective, jitter)
    model = model._replace(
        offset=predictor, null_objective=null.objective, resolution=1e-12 * floor
    )
    return model, null.coef if columns.size else np.zeros(model.n_outputs), floor


def _with_null_quantile(model: Model, loss: Loss) -> tuple[Model, Floats, float]:
    """`_with_null_fit` for a loss with a kink. It grows like a norm, hence the root."""
    level = loss.start(model.y, model.weight, model.offset) * model.has_intercept
    objective = float(model.weight @ loss.value(model.y, level))
    if not objective < _MOST_SPREAD:
        raise ValueError(f"y varies on a scale over {_MOST_SPREAD:g}; rescale y")
    model = model._replace(offset=model.offset + level, null_objective=objective)
    return model, level, _FLOOR_SHARE**0.5 * objective


def prepare(problem: Problem, crew: Crew, in_place: bool = False) -> Prepared:
    """See `as_design` for `in_place`."""
    X, y, _, _, bounds, fit_intercept, sample_weight, offset, device = problem
    loss, alpha = resolve(problem.loss), checks.number("alpha", problem.alpha, 0)
    if not isinstance(fit_intercept, bool | np.bool_):
        raise ValueError(f"fit_intercept must be True or False, not {fit_intercept!r}")
    X, names = checks.matrix(X)
    X, space = placed(X, device)
    n_rows, n_columns = X.shape
    lower, upper = checks.box(bounds, n_columns, names)
    weight, given = checks.weights(sample_weight, n_rows), checks.labels("y", y, n_rows)
    rows = np.flatnonzero(weight)
    if rows.size < n_rows:
        X, weight = (
            (sparse.csr_array(X) if sparse.issparse(X) else X)[space.put(rows)],
            weight[rows],
        )
        # Rows that do not count must not add a class; the others keep their numbers in messages.
        given = np.where(np.isin(np.arange(n_rows), rows), given, given[rows[0]])
    kept = rows if rows.size < n_rows else slice(None)
    y = loss.response(given)[kept]
    n_outputs = loss.count_outputs(y)
    offset = checks.offsets(offset, n_rows, n_outputs)[:, kept]

    is_quadratic = type(loss) is Squared
    remote = None if space.is_host else Remote(X, space, crew)
    design = as_design(remote or X, is_quadratic, in_place, crew)
    with np.errstate(invalid="ignore", over="ignore"):
        mean, variance = moments(design, weight, crew)
        raw = np.sqrt(variance + mean * mean)
    center, norm = (mean, np.sqrt(variance)) if fit_intercept else (np.zeros(n_columns), raw)
    is_sound = (raw < _MOST_SPREAD) & ((raw > _LEAST_SPREAD) | (mean == 0) & (variance == 0))
    if not is_sound.all():
        _refuse_column(design, int(is_sound.argmin()), rows, names)
    norm = np.where(norm > _STORAGE_NOISE * raw, norm, 0.0)
    noise = _DEPENDENCE + _STORAGE_NOISE * raw / np.where(norm > 0, norm, np.inf)
    design, magnitude = _centred(design, center, norm)

    base = np.zeros(n_outputs)
    if loss.depends_on_residual:
        y, offset = y - offset[0], np.zeros_like(offset)
        for _ in range(2 * fit_intercept):
            shift = y[0] + weight @ (y - y[0])
            y, base = y - shift, base + shift
    elif fit_intercept:
        base = loss.start(y, weight, offset)
        offset = offset + base[:, None]
    if 0 < abs(y).max() < _LEAST_SPREAD:
        raise ValueError(f"y varies on a scale under {_LEAST_SPREAD:g}; rescale y")
    model = Model(
        design=design,
        loss=compile_loss(loss),
        is_quadratic=is_quadratic,
        y=y,
        weight=weight,
        offset=offset.ravel(),
        n_outputs=n_outputs,
        # For least squares, centring has already settled the intercept.
        has_intercept=bool(fit_intercept) and not is_quadratic,
        alpha=alpha,
        lower=np.append(lower, -np.inf),
        upper=np.append(upper, np.inf),
        norm=np.append(norm, 1.0),
        magnitude=np.append(magnitude, 1.0),
        noise=np.append(noise, _DEPENDENCE),
        null_objective=np.inf,
        resolution=0.0,
        stop=np.zeros(1, np.int64),
        work=np.zeros(1, np.int64),
    )
    if found := dwarfing_value(model):
        raise ValueError(
            f"{checks.name_columns(found[:1], names)} of X holds {found[2]:g} in row "
            f"{rows[found[1]]}, over {MOST_CONTRAST:g} times the variation of its other values, "
            f"which the {loss.name} loss cannot resolve. If it stands for a missing value, drop or "
            "fill that row; otherwise transform the column"
        )
    if n_outputs == 1 and loss.convex:
        audit(loss, y, offset[0])
    model, null_intercept, floor = (
        _with_null_fit(model) if loss.smooth else _with_null_quantile(model, loss)
    )
    return Prepared(model, loss, names, center, base + null_intercept, floor, remote)
