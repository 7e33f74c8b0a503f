"""For the `scoring` of scikit-learn's searches."""

from sklearn.metrics import make_scorer

from maxent_fast.crfsuite import metrics

flat_accuracy = make_scorer(metrics.flat_accuracy_score)
sequence_accuracy = make_scorer(metrics.sequence_accuracy_score)
