"""The classifier, its cross-validation and its feature selector."""
