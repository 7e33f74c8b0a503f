"""Every model's fit goes through one path."""

import pytest
from sklearn.exceptions import ConvergenceWarning

from maxent_fast import MaxEntClassifier, MaxEntLanguageModel, MaxEntParser, MaxEntRanker, MaxEntTagger

WORDS, TAGS = [["the", "cat", "sat"]] * 3, [["DET", "NOUN", "VERB"]] * 3
FITS = {
    MaxEntClassifier: ([[0.0], [1.0], [2.0]], [0, 1, 1]),
    MaxEntRanker: ([[1.0], [2.0]], [3, 1], [0, 0]),
    MaxEntLanguageModel: (WORDS,),
    MaxEntTagger: (WORDS, TAGS),
    MaxEntParser: (WORDS, TAGS, [[2, 3, 0]] * 3, [["det", "nsubj", "root"]] * 3),
}


@pytest.mark.parametrize("kind", FITS)
def test_a_warning_points_at_the_users_line(kind):
    with pytest.warns(ConvergenceWarning, match="reached its limit") as caught:
        kind(max_iter=0).fit(*FITS[kind])
    assert {warning.filename for warning in caught} == {__file__}


@pytest.mark.parametrize("kind", FITS)
def test_a_fit_that_fails_in_the_solver_changes_nothing(kind, monkeypatch):
    model = kind()
    before = dict(vars(model))
    monkeypatch.setattr("maxent_fast.base.fitting.minimise", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        model.fit(*FITS[kind])
    assert vars(model) == before
