"""What every Numba kernel shares: SIMD vectors, pointers, tile routines and the launcher."""
