"""The one way from named columns to features.

A reader turns a data frame, dicts or a file into `Cells`. A `Schema` is learnt from the training cells, and `encode`
applies it to any cells, wherever they came from.
"""
