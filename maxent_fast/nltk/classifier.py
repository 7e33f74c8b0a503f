"""NLTK's classifier, with this package's training and scoring."""

from collections.abc import Iterable
from functools import cached_property
from itertools import chain, count
from typing import Any, Self

import numpy as np
from nltk.classify import maxent
from nltk.probability import DictionaryProbDist

from maxent_fast.arrays import Vector
from maxent_fast.base.threads import thread_count
from maxent_fast.kernels import featuresets
from maxent_fast.nltk.pairs import Featureset, LabelledFeaturesets, Pairs, Tokens, in_tie_order, is_standard
from maxent_fast.nltk.problems import custom_task, standard_task
from maxent_fast.nltk.training import Training
from maxent_fast.storage import Saveable, State


class MaxentClassifier(Saveable, maxent.MaxentClassifier):
    """`nltk.MaxentClassifier`, with the same methods and weights in base 2. docs/from-nltk.md lists what differs.

    Get one from `train`.

    Parameters
    ----------
    encoding : MaxentFeatureEncodingI
        Turns a featureset and a label into a feature vector.
    weights : array-like of shape (encoding.length(),)
        A weight for each feature.
    logarithmic : bool, default=True
        Whether the weights are logarithms in base 2. If not, they are factors.

    References
    ----------
    Berger, Della Pietra and Della Pietra (1996). A maximum entropy approach to natural language processing.
    Computational Linguistics 22(1).

    Examples
    --------
    >>> from maxent_fast.nltk import MaxentClassifier
    >>> classifier = MaxentClassifier.train([({"last": "a"}, "f"), ({"last": "k"}, "m")], trace=0)
    >>> classifier.classify({"last": "a"})
    'f'
    """

    def __init__(self, encoding: Any, weights: Any, logarithmic: bool = True) -> None:
        self._encoding, self._logarithmic = encoding, logarithmic
        self._tie_order = in_tie_order(encoding.labels())
        if not self._tie_order:
            raise ValueError("The encoding has no labels.")
        self.set_weights(weights)

    @classmethod
    def train(
        cls,
        train_toks: LabelledFeaturesets,
        algorithm: str | None = None,
        trace: int = 3,
        encoding: Any = None,
        labels: Iterable[Any] | None = None,
        gaussian_prior_sigma: float = 0,
        **cutoffs: Any,
    ) -> Self:
        """Fit a classifier.

        Parameters
        ----------
        train_toks : iterable of (dict, label)
            Featuresets with their labels. They are read once.
        algorithm : {"iis", "gis", "megam", "tadm"} or None, default=None
            "iis", which None means, and "gis" make `max_iter` updates. "megam" and "tadm" go to the optimum.
        trace : int, default=3
            0 is silent, and 3 prints each iteration's mean log-probability and accuracy.
        encoding : MaxentFeatureEncodingI or None, default=None
            Any of NLTK's encodings or your own. It then fixes the labels and the features.
        labels : iterable or None, default=None
            The possible labels; by default those of `train_toks`.
        gaussian_prior_sigma : float, default=0
            The Gaussian prior's standard deviation, for weights in natural logarithms; 0 for no prior.
        **cutoffs : float
            `max_iter`, `min_ll`, `min_lldelta`, `max_acc`, `min_accdelta` and `count_cutoff`.

        Returns
        -------
        MaxentClassifier
            The fitted classifier.
        """
        training, n_threads = Training(algorithm, trace, gaussian_prior_sigma, cutoffs), thread_count(None)
        if training.algorithm == "megam" and hasattr(encoding, "cost"):
            raise ValueError("An encoding with a `cost` method asks for megam's multilabel mode, which is not offered.")
        remaining = iter(train_toks)
        if (first := next(remaining, None)) is None:
            raise ValueError("train_toks is empty.")
        if encoding is None or is_standard(encoding):
            tokens = Tokens(chain([first], remaining))
            if encoding is None:
                encoding = tokens.encoding(labels, training.count_cutoff, always_on=training.algorithm == "megam")
            task = standard_task(tokens, encoding, n_threads)
        else:
            task = custom_task(chain([first], remaining), encoding, n_threads)
        weights = np.zeros(encoding.length())
        if len(task.places) and len(set(encoding.labels())) > 1:
            weights[task.places] = training.run(task, n_threads) / np.log(2)
        return cls(encoding, weights)

    def set_weights(self, new_weights: Any) -> None:
        """Replace the weights.

        Parameters
        ----------
        new_weights : array-like of shape (encoding.length(),)
            An array of doubles is shared with the caller, as is the one that `weights` returns.
        """
        weights = np.require(new_weights, np.float64, ["C", "A"])
        if weights.shape != (self._encoding.length(),):
            raise ValueError(f"The encoding has {self._encoding.length()} features; got weights of {weights.shape}.")
        if not (weights < np.inf).all():
            raise ValueError("The weights contain NaN or positive infinity.")
        self._weights: Vector = weights
        self.__dict__.pop("_scorer", None)

    def classify(self, featureset: Featureset) -> Any:
        """The most probable label.

        Parameters
        ----------
        featureset : dict
            The value of each feature, by name.

        Returns
        -------
        label
            Of equally probable labels the greatest, as in NLTK.
        """
        if scorer := self._scorer:
            return self._tie_order[scorer.best(featureset)]
        return max(self._tie_order, key=self.prob_classify(featureset).logprob)

    def prob_classify(self, featureset: Featureset) -> Any:
        """The probability of each label.

        Parameters
        ----------
        featureset : dict
            The value of each feature, by name.

        Returns
        -------
        DictionaryProbDist
            NLTK's distribution, with `prob(label)` and `max()`.
        """
        if not (scorer := self._scorer):
            return super().prob_classify(featureset)
        scores = dict.fromkeys(self.labels())
        scores.update(zip(self._tie_order, scorer.scores(featureset), strict=True))
        return DictionaryProbDist(scores, log=True, normalize=True)

    def most_informative_features(self, n: int | None = 10) -> list[int]:
        """The features whose weights are largest in size.

        Parameters
        ----------
        n : int or None, default=10
            How many to give; None gives all.

        Returns
        -------
        list of int
            Their indices in `weights()`, the largest first.
        """
        return np.argsort(-np.abs(self._weights), kind="stable")[:n].tolist()

    @cached_property
    def _scorer(self) -> featuresets.Scorer | None:
        if not (self._logarithmic and is_standard(self._encoding)):
            return None
        pairs, n_labels = self._pairs, len(self._tie_order)
        return featuresets.Scorer(pairs.columns, pairs.starts, pairs.labels, pairs.places, self._weights, n_labels)

    @cached_property
    def _pairs(self) -> Pairs:
        pairs = Pairs(self._encoding, {})
        if pairs.label_names != self._tie_order or self._encoding.length() != len(self._weights):
            raise ValueError("The encoding has changed since the classifier was made.")
        return pairs

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_scorer", "_pairs")}

    def _to_state(self) -> State:
        encoding = self._encoding
        if not is_standard(encoding):
            raise ValueError(f"A model file holds no code, and so no {type(encoding).__name__}. Use pickle.")
        features = sorted(encoding._mapping, key=encoding._mapping.get)
        return {
            "labels": self.labels(),
            "features": [[feature[part] for feature in features] for part in range(3)],
            "always_on": bool(encoding._alwayson),
            "unseen": sorted(encoding._unseen or (), key=lambda name: encoding._unseen[name]),
            "weights": self._weights,
            "logarithmic": bool(self._logarithmic),
        }

    @classmethod
    def _from_state(cls, state: State) -> Self:
        names, values, labels = state["features"]
        mapping = dict(zip(zip(names, values, labels, strict=True), count()))
        encoding = maxent.BinaryMaxentFeatureEncoding(
            state["labels"], mapping, bool(state["unseen"]), state["always_on"]
        )
        if state["unseen"]:
            if set(state["unseen"]) != encoding._unseen.keys():
                raise ValueError("Its features for unseen values are not those of its names.")
            # NLTK numbers these in the order of a set, which changes between runs.
            encoding._unseen = dict(zip(state["unseen"], sorted(encoding._unseen.values()), strict=True))
        return cls(encoding, state["weights"], state["logarithmic"])
