"""Values that every part of landform agrees on."""

IGNORE = 255  # The label of a pixel that counts neither in a loss nor in a score.
