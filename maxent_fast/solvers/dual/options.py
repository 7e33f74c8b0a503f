"""The tuning of dual ascent. None of it changes the optimum or the proof of `tol`, only how soon they are reached."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DualOptions:
    """A row's condition is s · ‖x‖² / (l2 + κ): how strongly its own step changes its own scores.

    "At 6, `chunks`: 2.4" means that with the value 6 that benchmark takes 2.4 times the work. Where no value is given,
    the factor is for doing without the field. Fields that name no benchmark are safeguards.
    """

    # The proximal term.
    max_plain_condition: float = 12.0
    """There is no proximal term while a typical row's condition is at most this. At 6, `chunks`: 2.4."""
    target_condition: float = 6.0
    """Where there is one, its strength κ gives a typical row this condition. At 12, `a9a`: 1.3."""
    weak_prior_condition: float = 100.0
    """Past this condition without κ, wide data are nearly separated. Their rows hardly interact, so κ can be less."""
    weak_prior_exponent: float = 0.3
    """On the widest data, the target grows as this power of the excess. `news` with C = 1000: 1.8."""
    intercept_condition: float = 0.2
    """What the intercepts add to the condition of a row of mean weight. At 1, `news-counts`: 1.4."""
    lagging_momentum: float = 0.9
    """Without κ only the intercepts have a centre. They get this momentum once a rare label's lags. `chunks`: 6.6."""

    # The sweeps.
    first_damping: float = 2.5
    """In the first sweep the weights know nothing of later rows, so without κ steps are too long. `synthetic`: 1.2."""
    max_sweeps: int = 4
    """A round has one sweep, and another each time that the objective has risen. `news` with C = 1000: 7.5."""
    min_visits: float = 0.04
    """Visits per sweep to a row that is sure of its label. `news` with C = 1000: 2.8."""
    max_visits: int = 30
    """Visits per sweep to a row that is both ill-conditioned and unsure. `news` with C = 1000: 1.4."""
    gap_visits: float = 0.3
    """After a check, a row with the mean part of the duality gap gets this many visits. `chunks`: 2.5."""
    run_scores: int = 256
    """Neighbouring rows with this many scores in all stay in one window. A million clicks: 1.3."""
    window_rows: int = 16_000
    """A window then has enough runs to mix the labels, even where the rows are sorted by them."""
    passes_per_sweep: float = 4.0
    """A visit to every row takes as long as this many gradients."""

    # Precision.
    min_single_precision_tol: float = 1e-7
    """A tighter `tol` is beyond single precision, and is pursued in double precision from the start."""
    recompute_sweeps: int = 40
    """In single precision the weights drift from the distributions, and are recomputed. `mnist` with C = 10: 2.4."""

    # Checks of the duality gap, each of which takes a pass.
    min_rounds_per_check: int = 4
    """`chunks`: 2.7."""
    sweeps_per_extra_round: int = 12
    """Checks grow further apart as a fit goes on, by one round for this many sweeps. `chunks`: 1.5."""
    max_rounds_per_check: int = 50
    """Without this limit, the number of iterations would say nothing of a fit's time."""
    max_idle_checks: int = 30
    """The solver gives up after this many checks that did not lower the gap by a tenth."""
    largest_to_typical_gradient: float = 10.0
    """Under L1 alone the bound rests on the gradient's largest entry, not a typical one. `ppattach` under L1: 1.2."""

    # The local condition.
    row_margin: float = 0.75
    """On the benchmarks a row is seldom off by more than its largest |p − q|. That gets this part of the tolerance."""
    max_mending_sweeps: int = 3
    """Sweeps over the few rows that are still off once the gap is within `tol`. `news`: 1.4."""
    mending_visits: int = 3
    """Such rows undo each other's steps, so a sweep visits each this often. `news`: 1.2."""


OPTIONS = DualOptions()
