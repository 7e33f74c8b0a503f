"""Prediction from `coef_` and `intercept_`, and saving, for every classifier that has them."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from maxent_fast.arrays import Array, Vector
from maxent_fast.base import saved_parts
from maxent_fast.base.inputs import TakesTables, is_dask, prediction_matrix
from maxent_fast.base.settings import check_values
from maxent_fast.base.threads import single_threaded_blas, thread_count
from maxent_fast.files import FilePath
from maxent_fast.layouts.classes import Output, predict
from maxent_fast.models.classifier.events import Targets, in_label_order, read_targets
from maxent_fast.storage import Saveable, State
from maxent_fast.tables.schema import Schema

if TYPE_CHECKING:
    from maxent_fast.inference.summary import FitSummary


class LinearClassifier(Saveable, TakesTables, ClassifierMixin, BaseEstimator):
    classes_: Array
    coef_: Any
    intercept_: Vector
    n_threads: int | None

    def predict(self, X: Any) -> Array:
        """The most probable label of each row.

        Parameters
        ----------
        X : matrix, data frame, or list of dicts or of lists of names
            The rows, in any form that has the training columns. Dask input gives a Dask array.

        Returns
        -------
        ndarray of shape (rows,)
            Entries of `classes_`.
        """
        if is_dask(X):
            return self._lazily(LinearClassifier.predict, X)
        best = self._answers(X, Output.BEST_LABELS)
        return self.classes_[best[:, 0].astype(np.intp)]

    def predict_proba(self, X: Any) -> Array:
        """The probability of each label, in the order of `classes_`.

        Parameters
        ----------
        X : matrix, data frame, or list of dicts or of lists of names
            The rows, in any form that has the training columns. Dask input gives a Dask array.

        Returns
        -------
        ndarray of shape (rows, labels)
            Each row sums to 1.
        """
        if is_dask(X):
            return self._lazily(LinearClassifier.predict_proba, X)
        return self._answers(X, Output.PROBABILITIES)

    def predict_log_proba(self, X: Any) -> Array:
        """Log-probabilities, which stay finite where probabilities underflow.

        Parameters
        ----------
        X : matrix, data frame, or list of dicts or of lists of names
            The rows, in any form that has the training columns. Dask input gives a Dask array.

        Returns
        -------
        ndarray of shape (rows, labels)
            Natural logarithms.
        """
        if is_dask(X):
            return self._lazily(LinearClassifier.predict_log_proba, X)
        return self._answers(X, Output.LOG_PROBABILITIES)

    def decision_function(self, X: Any) -> Array:
        """The score of each label; with two labels, the log-odds of the second.

        Parameters
        ----------
        X : matrix, data frame, or list of dicts or of lists of names
            The rows, in any form that has the training columns. Dask input gives a Dask array.

        Returns
        -------
        ndarray of shape (rows, labels) or (rows,)
            The sums of the weights, with the intercepts.
        """
        if is_dask(X):
            return self._lazily(LinearClassifier.decision_function, X)
        scores = self._answers(X, Output.SCORES)
        if len(self.classes_) > 2:
            return scores
        return scores[:, 0] if scores.shape[1] == 1 else scores[:, 1] - scores[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy: the weighted proportion of y that falls on the most probable label.

        Parameters
        ----------
        X : matrix, data frame, or list of dicts or of lists of names
            The rows, in any form that has the training columns.
        y : array or data frame
            A label for each row or, for soft labels, a row of proportions.
        sample_weight : array or None, default=None
            How many times each row counts.

        Returns
        -------
        float
            From 0 to 1.
        """
        if not is_dask(X):
            hits, total = self._hits_and_total(X, y, sample_weight)
        else:
            from maxent_fast.sharded.blocks import RowBlocks
            from maxent_fast.sharded.inputs import for_blocks

            y = in_label_order(y)
            count = functools.partial(
                LinearClassifier._hits_and_total, for_blocks(self, X), names=getattr(y, "columns", None)
            )
            hits, total = sum(RowBlocks(X, y=y, sample_weight=sample_weight).to_list(count), np.zeros(2))
        if not total:
            raise ValueError("X has no rows, or sample_weight is zero everywhere.")
        return float(hits / total)

    def summary(
        self,
        X: Any,
        y: Any,
        kind: str = "plain",
        *,
        sample_weight: Any = None,
        clusters: Any = None,
        reference: Any = None,
        confidence: float = 0.95,
    ) -> "FitSummary":
        """Each label's weights against the first label's, with standard errors, intervals and odds ratios.

        A fit keeps nothing for this, so it takes the training data again. For p-values, fit with `C=np.inf`.

        Parameters
        ----------
        X : matrix, data frame, or list of dicts or of lists of names
            The training rows.
        y : array or data frame
            Their labels.
        kind : {"plain", "robust", "clustered"}, default="plain"
            The standard errors. The last kind needs `clusters`.
        sample_weight : array or None, default=None
            As in the fit.
        clusters : array or None, default=None
            A label for each row, shared by the rows whose errors go together.
        reference : dict or None, default=None
            With no prior, the level of each column of categories that the others stand against; by default the first.
        confidence : float, default=0.95
            The coverage of the intervals.

        Returns
        -------
        FitSummary
            A string that also has `to_frame()`, `ratio()` and `pseudo_r2`.
        """
        from maxent_fast.models.classifier.estimates import summary_of

        return summary_of(self._as_fitted(), X, y, kind, sample_weight, clusters, reference, confidence)

    def to_onnx(self, path: FilePath, *, as_matrix: bool = False, dtype: Any = "float64") -> None:
        """Write the model for ONNX Runtime, with the outputs "label" and "probabilities". It needs the `onnx` extra.

        After a fit on named columns there is an input of shape (rows, 1) for each, with strings for categories.
        Otherwise there is one input, "X".

        Parameters
        ----------
        path : path
            The file to write.
        as_matrix : bool, default=False
            Take one matrix, with a column for each column of `coef_`, even after a fit on named columns.
        dtype : {"float64", "float32"}, default="float64"
            That of the numbers in, through and out of the graph. Single precision rounds columns far from zero.
        """
        from maxent_fast.models.classifier.onnx_export import write_onnx

        check_is_fitted(self, "coef_")
        write_onnx(self, path, as_matrix, dtype)

    def _as_fitted(self) -> Any:
        """The model whose settings gave these weights."""
        check_is_fitted(self, "coef_")
        if not hasattr(self, "result_"):
            raise ValueError("This model was not fitted here, so the objective behind its weights is unknown.")
        return self

    def _hits_and_total(self, X: Any, y: Any, sample_weight: Any, names: Any = None) -> Vector:
        """`names` are those of the columns of proportions, which a block has lost."""
        best = self._answers(X, Output.BEST_LABELS)[:, 0]
        if not len(best):
            return np.zeros(2)
        targets = read_targets(y, sample_weight, len(best), may_be_zero=True)
        truths = self._places_of(targets, names)[targets.labels]
        is_hit = truths == (best if targets.rows is None else best[targets.rows])
        return np.array([targets.weights[is_hit].sum(), targets.weights.sum()])

    def _places_of(self, targets: Targets, names: Any = None) -> Array:
        """Where each label of y lies in `classes_`, or −1."""
        labels = (targets.classes if names is None or targets.rows is None else names).tolist()
        classes = self.classes_.tolist()
        if targets.rows is not None and labels == list(range(len(classes))):
            labels = classes
        if isinstance(labels[0], str) != isinstance(classes[0], str):
            raise ValueError(f"y has labels such as {labels[0]!r}, but the model's are such as {classes[0]!r}.")
        places = {label: place for place, label in enumerate(classes)}
        return np.array([places.get(label, -1) for label in labels])

    def _answers(self, X: Any, output: Output) -> Array:
        if not hasattr(self, "coef_"):
            check_is_fitted(self, "coef_")
        matrix, n_threads = prediction_matrix(self, X), thread_count(self.n_threads)
        return predict(matrix, self.coef_, self.intercept_, len(self.classes_), output, n_threads, single_threaded_blas)

    def _lazily(self, method: Callable[[Any, Any], Array], X: Any) -> Any:
        """A Dask array of the method's answers."""
        from maxent_fast.sharded.blocks import RowBlocks
        from maxent_fast.sharded.inputs import for_blocks

        model = for_blocks(self, X)
        return RowBlocks(X).to_array(functools.partial(method, model), method(model, np.empty((0, X.shape[1]))))

    def _to_state(self) -> State:
        check_is_fitted(self, "coef_")
        state = {name: value for name, value in vars(self).items() if _is_fitted_name(name)}
        state["settings"] = saved_parts.settings_to_state(self)
        coef, schema = self._named_weights()
        state["coef_"], state["n_features_in_"] = saved_parts.coef_to_state(coef), coef.shape[1]
        state["intercept_"] = np.asarray(self.intercept_, np.float64)
        state |= saved_parts.columns_to_state(self, schema)
        if "result_" in state:
            state["result_"] = saved_parts.result_to_state(state["result_"])
        return state

    def _named_weights(self) -> tuple[Any, Schema | None]:
        """Under `min_count`, a file keeps no name that has no weight: rare values are often personal ones.

        Names that are all indices give nothing away, and stand for the columns of a matrix.
        """
        schema = self.schema_
        if schema is None or getattr(self, "min_count", 1) == 1 or all(map(str.isdecimal, schema.vocabulary)):
            return self.coef_, schema
        kept = schema.without_names(np.ravel(abs(self.coef_).sum(axis=0)) == 0)
        return self.coef_[:, [schema.vocabulary.get(name, 0) for name in kept.vocabulary]], kept

    @classmethod
    def _from_state(cls, state: State) -> Self:
        model = cls(**saved_parts.lasting_settings(state["settings"]))
        fitted = {name: value for name, value in state.items() if _is_fitted_name(name) and not hasattr(cls, name)}
        fitted.pop("feature_names_in_", None)
        fitted["intercept_"] = saved_parts.checked_floats(state["intercept_"], "intercept_", 1)
        width, n_columns, classes = len(state["intercept_"]), state["n_features_in_"], state["classes_"]
        fitted["coef_"] = saved_parts.coef_from_state(state["coef_"], width)
        if not width or fitted["coef_"].shape != (width, n_columns) or classes.shape != (max(width, 2),):
            raise ValueError("coef_, intercept_, classes_ and n_features_in_ disagree in size.")
        if len(set(classes.tolist())) != len(classes):
            raise ValueError("classes_ holds a label twice.")
        fitted |= saved_parts.columns_from_state(state, fitted["coef_"].shape[1])
        if "result_" in state:
            fitted["result_"] = saved_parts.result_from_state(state["result_"])
        check_values(n_threads=model.n_threads)
        model.__dict__ |= fitted
        return model


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")
