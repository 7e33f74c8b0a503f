"""A tagger and a dependency parser: classifiers over a history of decisions, and a beam search."""
