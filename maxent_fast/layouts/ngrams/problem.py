"""A language model's loss, with the extras that a solver can ask for."""

from maxent_fast.layouts.buckets import BucketScaler
from maxent_fast.layouts.ngrams.loss import NgramLoss
from maxent_fast.layouts.ngrams.scaling import simultaneous_scaler
from maxent_fast.layouts.ngrams.steps import forest_steps
from maxent_fast.penalty import Penalty
from maxent_fast.problem import Step


class NgramProblem(NgramLoss):
    """The loss, with every protocol that this layout offers."""

    def own_steps(self, penalty: Penalty) -> list[Step]:
        is_plain = penalty.covers_all and not penalty.is_bounded and not penalty.has_mean
        return forest_steps(self, penalty) if is_plain else []

    def simultaneous_scaler(self, *, own_totals: bool) -> BucketScaler:
        return simultaneous_scaler(self, own_totals)
