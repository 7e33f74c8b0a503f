"""What the tagger and the parser share: their settings, and the call to the beam search."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from maxent_fast.arrays import Array, require_memory
from maxent_fast.base.settings import Rule, check_settings, finite_C, whole
from maxent_fast.base.threads import thread_count
from maxent_fast.kernels import text_32 as kernel
from maxent_fast.messages import check_count
from maxent_fast.storage import Saveable, State

MAX_BEAM = 10_000
MAX_COLUMNS = 1000
# A batch's words times the beam. It bounds the memory for scores by type, and the wait for Ctrl-C.
BATCH_STATES = 300_000
MAX_BATCH_WORDS = 100_000


class Answers(NamedTuple):
    """A row for each of the best answers. One that does not exist has the log-probability minus infinity."""

    labels: Array
    heads: Array
    log_probabilities: Array


class SequenceModel(Saveable, BaseEstimator):
    C: float
    beam: int
    n_threads: int | None
    _rules: ClassVar[dict[str, Rule]] = {
        "C": finite_C("without regularisation the weights of rare words grow without end"),
        "beam": whole(1, MAX_BEAM),
        "dictionary_count": whole().or_none(),
    }

    def _batch_words(self, n_best: int) -> int:
        """Check that a search can start, and say how many words it should take at a time."""
        check_is_fitted(self)
        check_settings(self)
        check_count("n", n_best, MAX_BEAM)
        return min(BATCH_STATES // max(self.beam, n_best), MAX_BATCH_WORDS)

    def _run(
        self, search: kernel.Search, first: int, starts: Array, n_best: int, probabilities_out: Array | None = None
    ) -> Answers:
        width, lengths = int(max(self.beam, n_best)), starts[1:] - starts[:-1]
        longest = int(lengths.max(initial=0))
        require_memory(
            kernel.state_bytes(first, longest, width) * min(thread_count(self.n_threads), len(lengths)),
            f"A beam of {width:,} over a sentence of {longest:,} words",
            "Use a narrower beam, or split the sentence.",
        )
        labels, heads = np.zeros((2, n_best, starts[-1]), np.int32)
        answers = Answers(labels, heads, np.full((n_best, len(lengths)), -np.inf))
        search.run(width, *answers, probabilities_out)
        return answers

    def _settings_state(self) -> State:
        """The thread count and the progress bar belong to a run, not to the model."""
        check_is_fitted(self)
        return {name: value for name, value in self.get_params().items() if name not in ("n_threads", "verbose")}

    @classmethod
    def _with_settings(cls, state: State) -> Self:
        model = cls(**state["settings"])
        check_settings(model)
        check_count("The number of columns", state["n_columns"], MAX_COLUMNS)
        return model


def best_first(answers: Iterable[list[Any]], log_probabilities: Array, kind: Callable[[Any, float], Any]) -> list[Any]:
    """From each rank's answers to all sentences, each sentence's answers that exist, with their log-probabilities."""
    return [
        [kind(answer, score) for answer, score in zip(ranked, scores, strict=True) if score > -np.inf]
        for ranked, scores in zip(zip(*answers, strict=True), log_probabilities.T.tolist(), strict=True)
    ]
