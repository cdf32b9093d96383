"""Aggregated attention, and full cosine attention as its case without a window."""
