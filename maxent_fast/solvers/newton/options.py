"""The tuning of Newton's method: what each kind of step may cost. The tolerances of its proof are in `step.py`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NewtonOptions:
    """Work is counted in multiplications, of which a core does about 1e10 a second."""

    # Steps by Cholesky's method.
    max_direct_weights: int = 3000
    """The Hessian of this many weights takes 72 MB, and a fifth of a second to factorise."""
    direct_passes: int = 300
    """An exact step is worth this many passes, which conjugate gradients take on ill-conditioned columns."""
    direct_work: float = 1e9
    """It is worth this much however small the data."""
    min_reused_work: float = 2e7
    """A Hessian that took more than this also serves as the preconditioner of some steps of L-BFGS."""
    max_secant_steps: int = 8
    """There are at most this many of those."""

    # Steps by conjugate gradients, counted in products with the Hessian.
    max_products: int = 3000
    """For a step that must be exact. Five powers of a year beside 20,000 indicators take about 1,000."""
    max_truncated_products: int = 250
    """For a step that only has to make progress."""
    max_products_per_weight: int = 50
    """Without rounding, one would do."""

    # Active sets, which finish a fit under L1 or bounds.
    max_active_sets: int = 300
    unsettled_accuracy: float = 1e-4
    """The relative accuracy among weights of which some may yet be fixed or released."""
    active_set_work: float = 1e9
    """Among thousands of copied columns a set may never settle. This is under a tenth of the L1 benchmarks' time."""
    min_active_set_products: int = 20
    """It gets at least this many products, however large the data."""
    uneven_effort: int = 10
    """It gets this many times more where light rows are likely to be off."""
    proof_effort: int = 50
    """The same where it must also prove the gap."""
    work_per_weight: int = 100
    """The vector operations around a product."""

    # Working sets, under L1 or bounds with many weights.
    min_newcomers: int = 2000
    """A working set may double at each step, or take in this many weights."""
    max_sweeps: int = 300
    """Of coordinate descent, for one step."""
    step_accuracy: float = 0.1
    """Coordinate descent stops once a sweep changes this fraction of what the first did."""
    projection_accuracy: float = 0.02
    """The same for the first projection towards a feasible dual point. Later ones are closer."""
    max_projections: int = 6
    first_rare: float = 3e-3
    """The Hessian starts on a sample of the cells that are less probable than this."""
    min_rare: float = 1e-6
    """After each poor step it takes in more, down to this."""

    # Giving up.
    max_idle_steps: int = 30
    """Long steps without progress, as those of a light group of rows can be."""
    max_idle_short_steps: int = 4
    max_idle_working_sets: int = 6
    max_score_change: float = 4.0
    """With uneven row weights the objective does not show that a light group has overshot. So no weight's own step
    may change a score by more than this, plus half of what the weight adds to it now."""


OPTIONS = NewtonOptions()
