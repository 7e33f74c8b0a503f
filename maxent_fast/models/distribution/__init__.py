"""Distributions that meet constraints, and the survey weights that are built on them."""
