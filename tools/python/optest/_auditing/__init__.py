"""Internal: the Python side of `audit`, which docs/audit.md describes.

recorder.py runs inside the model's process, and sends calls to run-op-test. worker.py runs in a
process of its own, out of reach of whatever the model has patched, and derives their limits.
"""
