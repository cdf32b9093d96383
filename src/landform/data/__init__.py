"""Labelled data: finding it, checking it, splitting it and drawing batches from it."""
