"""Map landslides and land cover from imagery."""
