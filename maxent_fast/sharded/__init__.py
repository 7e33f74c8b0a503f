"""Data in shards on the workers of a Dask cluster. A pass is a sum over rows, so a problem adds up its shards.

These modules import Dask, so import them only on seeing Dask input.
"""
