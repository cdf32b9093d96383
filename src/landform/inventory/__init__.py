"""Landslides as polygons."""
