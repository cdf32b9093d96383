"""Applies a model to a whole scene."""
