"""The models that users fit."""
