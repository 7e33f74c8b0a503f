"""Dual coordinate ascent: the proximal outer loop, the schedule of rows, and their options."""
