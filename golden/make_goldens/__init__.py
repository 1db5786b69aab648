"""Writes the HDF5 goldens, from mpmath, NumPy and PyTorch alone: nothing of optest is used.

python -m golden.make_goldens [FOLDER]
"""
