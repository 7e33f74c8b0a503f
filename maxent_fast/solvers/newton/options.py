"""The tuning of Newton's method: what each kind of step may cost. The tolerances of its proof are in `step.py`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NewtonOptions:
    """Work is counted in multiplications, of which a core does about 1e10 a second.

    "At 0.9, `news-l1`: 1.3" means that with the value 0.9 that benchmark costs 1.3 times as much.
    """

    # Steps by Cholesky's method.
    max_direct_weights: int = 3000
    """The Hessian of this many weights takes 72 MB, and a fifth of a second to factorise."""
    direct_passes: int = 300
    """An exact step is worth this many passes, which conjugate gradients take on ill-conditioned columns."""
    direct_work: float = 1e9
    """An exact step is worth this much however small the data."""
    min_reused_work: float = 2e7
    """A Hessian that took more than this also serves as the preconditioner of some steps of L-BFGS."""
    max_lbfgs_steps: int = 8
    """Steps of L-BFGS on one such Hessian."""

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
    min_newcomers: int = 200
    """A working set may double at each step, or take in this many weights."""
    wide_work: float = 4.0
    """A set starts empty if a pass takes this many times (rows × scores)². Otherwise another solver goes first."""
    near_kink: float = 0.95
    """It also takes weights whose gradient is this fraction of their L1 term. At 0.9, `news-l1`: 1.3."""
    draws_per_weight: float = 10
    """Cells in the Hessian's sample. At 100, `mnist` under L1: 2.6."""
    max_draws_per_weight: float = 1e4
    """Repeated poor steps triple the sample, up to this."""
    mover_draws: float = 1.0
    """After a step that gained little, this many times as many go to the weights that it moved furthest."""
    first_damping: float = 0.1
    """This multiple of a weight's pseudo-gradient is added to its curvature. At 1, `news-l1`: 1.2."""
    fixed_damping: float = 1e-5
    """This part of its gradient counts too, so that a fixed weight without curvature cannot leap."""
    min_gain: float = 0.1
    """An extrapolated point must gain this fraction of what the plain step promises, or the fit would creep."""
    max_fall: float = 3e-3
    """A Hessian is out of date once the objective has fallen by this fraction."""
    pace_steps: int = 3
    min_pace: float = 0.1
    """It is too poor if that many steps have not cut the gain to this fraction."""

    # A working set's model as a matrix.
    max_dense_weights: int = 7000
    """Its matrix and factor then take 400 MB. At 3,000, `mnist` under L1: 1.5; `news-l1`: over 4."""
    max_double_weights: int = 1500
    """Past this it is held in single precision, which halves the time of a factorisation."""
    max_joins: int = 8
    """Rounds in which eliminated weights that met an obstacle are taken back, for one step."""
    dense_accuracy: float = 1e-6
    max_dense_sweeps: int = 300
    """Coordinate descent among the others stops at that fraction of its first gain, or after this many sweeps."""
    dense_work: float = 1e8
    """With many of those it gets fewer sweeps, about this many multiplications' worth."""

    # A larger one in blocks.
    block_weights: int = 2000
    max_blocks: int = 15
    """Their factors then take 240 MB."""
    block_sweeps: tuple[float, int] = (1e-2, 4)
    """The accuracy and the limit, as for a matrix. They are made twice, to see which weights still move."""
    min_late_moves: float = 1e-3
    """If that is this fraction of the whole step, in its square, the movers are solved as one block."""
    mover_weights: int = 2500
    last_sweeps: int = 2
    """Sweeps after that block of movers."""
    plain_sweeps: tuple[float, int] = (1e-3, 100)
    """The accuracy and the limit without blocks, where a sweep is cheap."""
    min_large_pace: float = 0.03
    """A large set's Hessian is kept only while each step cuts the gain to this fraction."""
    min_large_damping: float = 0.1
    """A large set's steps are less exact, and overshoot with less damping."""
    max_projections: int = 6
    projection_sweeps: tuple[float, int] = (1e-5, 40)
    """Rounds of those sweeps towards a feasible dual point."""
    work_per_entry: float = 5000
    """Those sweeps take as long, for each entry of the sample, as this many multiplications of a factorisation."""

    # Giving up.
    max_idle_steps: int = 30
    """Long steps without progress, as those of a light group of rows can be."""
    max_idle_short_steps: int = 4
    max_idle_working_sets: int = 6
    max_score_change: float = 4.0
    """With uneven row weights the objective does not show that a light group has overshot. So no weight's own step
    may change a score by more than this, plus half of what the weight adds to it now."""


OPTIONS = NewtonOptions()
