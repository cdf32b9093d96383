"""Rebuilds and scores the models that come with landform."""
