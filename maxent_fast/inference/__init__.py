"""Standard errors and the tables that report them, for the classifier and the ranker alike."""
