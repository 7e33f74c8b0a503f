"""The language model: n-grams, and on request topics, word classes, skips, syntax and a cache."""
