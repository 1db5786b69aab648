"""A kernel's device: choosing it, describing it, finding its faults, and timing on it."""
