"""What the Triton kernels share: the launcher, and sums that can be deterministic."""
