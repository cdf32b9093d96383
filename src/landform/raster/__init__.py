"""Reading and writing georeferenced rasters, a window at a time."""
