"""Fused kernels, right and wrong, each judged against the PyTorch reference of its family."""
