"""Layer normalisation, with the GELU that may follow it."""
