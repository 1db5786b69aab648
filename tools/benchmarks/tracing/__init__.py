"""Measures the limits that follow from a PyTorch reference. See docs/traced-limits.md."""
