"""The model families, a folder each. None imports another."""
