"""Faster GIS and IIS for observed pairs of two labels, with no intercept."""

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, Vector
from maxent_fast.features import ClassFeatures
from maxent_fast.layouts.buckets import BucketScaler, sort_into_buckets
from maxent_fast.layouts.classes.problem import ClassProblem
from maxent_fast.problem import Scaler


class TwoLabelProblem(ClassProblem):
    """Scales on the log-odds, whose kernel takes several rows at a time where that of observed pairs takes one."""

    def simultaneous_scaler(self, *, own_totals: bool) -> Scaler:
        (n_rows, n_columns), (starts, labels) = self.matrix.shape, self.features.listed()
        to_odds = sparse.csc_array(sparse.csr_array((2.0 * labels - 1, np.arange(self.n_weights), starts)))
        odds = ClassProblem(
            self.matrix, self.labels, self.row_weights, ClassFeatures(n_columns, 2, False), self.n_threads
        )
        buckets, members = sort_into_buckets(self.features.expand(self.matrix.to_scipy()), own_totals=own_totals)
        # Cells have about equally many buckets, so the product's loops are predictable by columns.
        by_bucket, table, masses = members.to_csr().tocsc(), odds.exact.new_table(), np.empty((n_rows, 2))

        def bucket_sums(weights: Vector) -> tuple[float, Array]:
            loss = odds.expectations(odds.exact, to_odds @ weights, None, minus_observed=False, table=table)
            masses[:, 0], masses[:, 1] = self.row_weights - table, table
            return loss, by_bucket @ masses.reshape(-1, 1)

        return BucketScaler(buckets, bucket_sums, self.observed)
