"""The small network that turns relative positions into an attention bias."""
