"""The ranker, and inference about its weights."""
