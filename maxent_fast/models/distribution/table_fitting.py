"""Iterative proportional fitting of an array with any number of axes."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from narwhals import dependencies

from maxent_fast.arrays import Array, require_memory, run_starts
from maxent_fast.base.inputs import LARGEST_WEIGHT, require_unmasked
from maxent_fast.base.threads import thread_count
from maxent_fast.kernels import matrices
from maxent_fast.layouts.margins import Table
from maxent_fast.models.distribution.constraints import InfeasibleError
from maxent_fast.models.distribution.distribution import Effort, status_of
from maxent_fast.models.distribution.sweeping import SAME_TOTAL, common_total, meet_margins
from maxent_fast.solvers import FitResult

# Runs this long are as fast as any, and leave enough of them for all threads.
LONG_RUN = 256
# With more cells, narrowing a conflict down to its fewest targets would take minutes.
MAX_EXPLAINED_CELLS = 200_000


@dataclass(frozen=True, eq=False)
class FittedTable:
    """`np.asarray` gives the `table`. `status` and `result_` are as for `rake`."""

    table: Array
    status: str
    result_: FitResult = field(repr=False)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.table, dtype) if copy else np.asarray(self.table, dtype)


class _Margin(NamedTuple):
    """`proportions` sum to 1, and have all the seed's axes, with length 1 along those that the margin sums over."""

    axes: tuple[int, ...]
    proportions: Array
    total: float

    @property
    def name(self) -> str:
        return _axes_name(self.axes)


def ipf(
    seed: Any,
    margins: Mapping[Any, Any],
    *,
    total: Any = None,
    max_iter: int | None = None,
    n_threads: int | None = None,
) -> FittedTable:
    """The table that has these margins and is nearest to the seed in KL divergence, so that it keeps its odds ratios.

    Parameters
    ----------
    seed : array
        Numbers from 0 up, with any number of axes. A zero stays zero.
    margins : dict
        From an axis, or a tuple of axes, to the table's sums over all the others, with their axes in the key's order.
    total : float or None, default=None
        Scale each margin to this sum. With None they must agree.
    max_iter : int or None, default=None
        The most iterations to make. None leaves it to the solver.
    n_threads : int or None, default=None
        None uses all cores.

    Returns
    -------
    FittedTable
        With `table`, which `np.asarray` also gives, and `status`.

    Raises
    ------
    InfeasibleError
        If no table has the margins.

    References
    ----------
    Deming and Stephan (1940). On a least squares adjustment of a sampled frequency table when the expected marginal
    totals are known. Annals of Mathematical Statistics 11(4).

    Examples
    --------
    >>> from maxent_fast import ipf
    >>> ipf([[1, 1], [1, 1]], {0: [60, 40], 1: [30, 70]}).table.round(6).tolist()
    [[18.0, 42.0], [12.0, 28.0]]
    """
    if not isinstance(margins, Mapping) or not margins:
        raise ValueError("margins must be a dict of at least one margin: {axis: totals} or {(axis, axis): totals}.")
    effort = Effort("auto", max_iter, n_threads)
    effort.check()
    prior, _ = _proportions(seed, "seed", thread_count(n_threads))
    require_memory(3 * prior.nbytes, "Fitting this table", "Merge some of its levels.")
    checked = [_checked_margin(key, totals, seed, prior.shape) for key, totals in margins.items()]
    total = common_total([margin.name for margin in checked], [margin.total for margin in checked], total)
    for earlier, later in itertools.combinations(checked, 2):
        _reconcile(earlier, later, total)

    def names() -> list[str]:
        places = ((m, itertools.product(*(range(prior.shape[axis]) for axis in m.axes))) for m in checked)
        return [f"{m.name} at {place if place[1:] else place[0]}" for m, levels in places for place in levels]

    table = _table(prior, checked, thread_count(n_threads))
    solution = meet_margins(table, names, effort._replace(explains=prior.size <= MAX_EXPLAINED_CELLS))
    fitted = np.multiply(solution.probabilities, total, out=solution.probabilities)
    return FittedTable(fitted.reshape(prior.shape), status_of(solution), solution.result)


def _proportions(values: Any, name: str, n_threads: int = 1) -> tuple[Array, float]:
    """A new array that sums to 1, and the sum that it had."""
    require_unmasked(values, name)
    try:
        array = np.asarray(values)
        array = array.astype(np.float64, casting="unsafe" if array.dtype == object else "same_kind", copy=False)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a dense array of numbers.") from None
    if not (array.ndim and array.size):
        raise ValueError(f"{name} has shape {array.shape}; expected an array with some cells.")
    array = np.require(array, requirements=("C", "A"))
    lowest, highest = matrices.value_range(array.reshape(-1), n_threads)
    if not 0 <= lowest <= highest <= LARGEST_WEIGHT:
        place = tuple(np.argwhere(~((array >= 0) & (array <= LARGEST_WEIGHT)))[0].tolist())
        raise ValueError(f"{name} is {array[place]} at {place}; expected a number from 0 to {LARGEST_WEIGHT:g}.")
    if not highest:
        raise ValueError(f"{name} is zero everywhere.")
    return array / (total := float(array.sum())), total


def _axes_name(axes: tuple[int, ...]) -> str:
    return f"axes {axes}" if axes[1:] else f"axis {axes[0]}"


def _checked_margin(key: Any, totals: Any, seed: Any, shape: tuple[int, ...]) -> _Margin:
    given, n = key if isinstance(key, tuple) else (key,), len(shape)
    axes = tuple(int(axis) % n for axis in given if isinstance(axis, Integral) and -n <= int(axis) < n)
    if not 0 < len(set(axes)) == len(given):
        raise ValueError(
            f"A key of margins must be an axis from 0 to {n - 1}, or a tuple of distinct ones; got {key!r}."
        )
    name = f"The margin for {_axes_name(axes)}"
    proportions, total = _proportions(_in_order_of(seed, axes, totals, name), name)
    if proportions.shape != (expected := tuple(shape[axis] for axis in axes)):
        raise ValueError(
            f"{name} has shape {proportions.shape}; expected {expected}, the seed's along the axes that it keeps."
        )
    spread = [length if axis in axes else 1 for axis, length in enumerate(shape)]
    return _Margin(tuple(sorted(axes)), proportions.transpose(np.argsort(axes)).reshape(spread), total)


def _in_order_of(seed: Any, axes: tuple[int, ...], totals: Any, name: str) -> Any:
    """Beside a pandas frame, a dict or a series goes by its labels."""
    if dependencies.is_pandas_dataframe(seed) and dependencies.is_pandas_dataframe(totals) and len(axes) == 2:
        rows, columns = (
            _in_order_of(seed, (axis,), {label: j for j, label in enumerate(labels)}, name)
            for axis, labels in zip(axes, totals.axes, strict=True)
        )
        return totals.iloc[rows, columns]
    is_labelled = dependencies.is_pandas_series(totals) or isinstance(totals, Mapping)
    if not (dependencies.is_pandas_dataframe(seed) and is_labelled and len(axes) == 1):
        return totals
    labels, keys = list(seed.axes[axes[0]]), list(totals.keys())
    if keys == labels or (keys == list(range(len(labels))) and set(keys) != set(labels)):
        return [total for _, total in totals.items()]
    if not len(keys) == len(labels) == len(set(keys) & set(labels)):
        raise ValueError(f"{name} has other labels than the seed. To pair them by position, give an array.")
    return [totals[label] for label in labels]


def _reconcile(earlier: _Margin, later: _Margin, total: float) -> None:
    """Margins that share axes must agree along them. What is only rounding is taken out of the later one."""
    if not (shared := tuple(axis for axis in earlier.axes if axis in later.axes)):
        return
    others = tuple(axis for axis in range(later.proportions.ndim) if axis not in shared)
    first, second = (margin.proportions.sum(others, keepdims=True) for margin in (earlier, later))
    if (differs := np.abs(first - second) > SAME_TOTAL * first).any():
        place = tuple(np.argwhere(differs)[0].tolist())
        where = ", ".join(str(place[axis]) for axis in shared)
        raise InfeasibleError(
            f"The margins disagree on {_axes_name(shared)} at {where}: that for "
            f"{earlier.name} adds up to {total * first[place]:.12g}, and that for {later.name} to "
            f"{total * second[place]:.12g}. Fit one to the other with ipf first.",
            [earlier.name, later.name],
        )
    later.proportions[...] *= first / np.where(second > 0, second, 1)


def _table(prior: Array, margins: list[_Margin], n_threads: int) -> Table:
    """A run is the last axis, with those before it that every margin treats alike. Axes of length 1 do not count."""
    shape, long_axes = prior.shape, [axis for axis, length in enumerate(prior.shape) if length > 1] or [0]
    first = long_axes.pop()
    rises = [first in margin.axes for margin in margins]
    while long_axes and math.prod(shape[first:]) < LONG_RUN and rises == [long_axes[-1] in m.axes for m in margins]:
        first = long_axes.pop()
    starts = run_starts(np.array([margin.proportions.size for margin in margins]))
    if starts[-1] >= 2**31:
        raise ValueError(f"The margins have {starts[-1]:,} totals in all; the limit is {2**31 - 1:,}.")
    levels = np.empty((len(margins), *shape[:first]), np.int32)
    for m, margin in enumerate(margins):
        numbers = np.arange(starts[m], starts[m + 1], dtype=np.int32).reshape(*margin.proportions.shape[:first], -1)
        levels[m] = numbers[..., 0]
    targets = np.concatenate([margin.proportions.reshape(-1) for margin in margins])
    outline = math.prod(shape[first:]), np.array(rises, np.uint8), n_threads
    return Table(levels.reshape(len(margins), -1), starts, targets, prior.reshape(-1), None, *outline)
